data: weights.csv
priors:
  a: normal(70, 20)
  b: normal(0, 2)
  c: normal(0, 2)
  tau_u: halfnormal(20)
  tau_v: halfnormal(1)
  sigma: halfnormal(5)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: weight ~ normal(a + u[person] + (b + c * diet + v[person]) * month, sigma)
