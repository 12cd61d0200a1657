data: catheters.csv
priors:
  a: normal(4, 3)
  b: normal(0, 2)
  c: normal(0, 1)
  shape: lognormal(0, 0.5)
  tau: halfnormal(1)
  u: normal(0, tau)
models:
  m:
    likelihood: days ~ censored(weibull(shape, exp(a + b * female + c * age + u[patient])), right=removed)
