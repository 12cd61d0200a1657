data: seedlings.csv
priors:
  a: normal(0, 2.5)
  b: normal(0, 1)
  c: normal(0, 1)
  tau: halfcauchy(1)
  u: normal(0, tau)
models:
  m:
    likelihood: alive ~ bernoulli(logistic(a + b * height + c * fenced + u[plot]))
