data: plates.csv
priors:
  a: normal(0, 2.5)
  b: normal(0, 2.5)
  c: normal(0, 2.5)
  d: normal(0, 2.5)
  tau: halfnormal(1)
  u: normal(0, tau)
models:
  m:
    likelihood: grown ~ binomial(sown, logistic(a + b * variety + c * extract + d * variety * extract + u[row]))
