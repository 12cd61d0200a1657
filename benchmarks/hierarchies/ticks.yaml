data: ticks.csv
priors:
  a: normal(0, 3)
  b: normal(0, 1)
  shape: lognormal(1, 1)
  tau: halfnormal(1)
  u: normal(0, tau)
models:
  m:
    likelihood: n ~ negative_binomial(exp(a + b * height + u[brood]), shape)
