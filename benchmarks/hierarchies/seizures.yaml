data: seizures.csv
priors:
  a: normal(0, 3)
  b: normal(0, 1)
  c: normal(0, 1)
  tau: exponential(1)
  u: normal(0, tau)
models:
  m:
    likelihood: n ~ poisson(exp(a + b * treated + c * visit + u[patient]))
