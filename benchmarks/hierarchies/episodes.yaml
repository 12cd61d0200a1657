data: episodes.csv
priors:
  a: normal(0, 3)
  b: normal(0, 1)
  c: normal(0, 1)
  tau_u: halfnormal(1)
  tau_v: halfnormal(1)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: n ~ poisson(exp(a + b * baseline + c * treated + u[patient] + v[row]))
