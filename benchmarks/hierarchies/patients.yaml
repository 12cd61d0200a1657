data: patients.csv
priors:
  a: normal(0, 2)
  b1: normal(0, 1)
  b2: normal(0, 1)
  b3: normal(0, 1)
  b4: normal(0, 1)
  b5: normal(0, 1)
  tau: halfnormal(1)
  u: normal(0, tau)
models:
  m:
    likelihood: >-
      died ~ bernoulli(logistic(a + b1 * x1 + b2 * x2 + b3 * x3 + b4 * x4 + b5 * x5 + u[hospital]))
