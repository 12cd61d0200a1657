data: thresholds.csv
priors:
  a: normal(0, 2)
  b: normal(0, 2)
  tau_u: halfnormal(1)
  tau_v: halfnormal(1)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: y ~ bernoulli(logistic(a + u[subject] + (b + v[subject]) * x))
