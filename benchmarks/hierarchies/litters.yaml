data: litters.csv
priors:
  a: normal(200, 100)
  b: normal(0, 10)
  tau_u: halfnormal(30)
  tau_v: halfnormal(2)
  sigma: halfnormal(20)
  u: normal(a, tau_u)
  v: normal(b, tau_v)
models:
  m:
    likelihood: grams ~ normal(u[rat] + v[rat] * day, sigma)
