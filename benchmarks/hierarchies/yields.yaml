data: yields.csv
priors:
  a: normal(5, 5)
  tau_u: halfnormal(2)
  tau_v: halfnormal(2)
  sigma: halfnormal(2)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: tonnes ~ normal(a + u[variety] + v[field], sigma)
