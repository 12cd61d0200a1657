data: operations.csv
priors:
  a: normal(0, 3)
  tau: halfnormal(1)
  u: normal(a, tau)
models:
  m:
    likelihood: deaths ~ binomial(operations, logistic(u[hospital]))
