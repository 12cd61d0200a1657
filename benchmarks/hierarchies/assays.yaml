data: assays.csv
priors:
  a: normal(0, 2)
  tau_u: halfnormal(1)
  tau_v: halfnormal(1)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: killed ~ binomial(cells, logistic(a + u[line] + v[drug]))
