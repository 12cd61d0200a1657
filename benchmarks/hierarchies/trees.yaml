data: trees.csv
priors:
  a: normal(20, 10)
  middle: normal(4, 2)
  width: lognormal(0, 1)
  tau_u: halfnormal(5)
  tau_v: halfnormal(1)
  sigma: halfnormal(2)
  u: normal(a, tau_u)
  v: normal(middle, tau_v)
models:
  m:
    likelihood: girth ~ normal(u[tree] * logistic((age - v[tree]) / width), sigma)
