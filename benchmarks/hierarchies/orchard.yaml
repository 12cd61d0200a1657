data: orchard.csv
priors:
  a: normal(200, 100)
  middle: normal(700, 300)
  width: lognormal(6, 1)
  tau: halfnormal(50)
  sigma: halfnormal(20)
  top: normal(a, tau)
models:
  m:
    likelihood: girth ~ normal(top[tree] * logistic((day - middle) / width), sigma)
