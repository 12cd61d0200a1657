data: answers.csv
priors:
  a: normal(0, 2)
  tau_u: halfnormal(1.5)
  tau_v: halfnormal(1.5)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: right ~ bernoulli(logistic(a + u[person] - v[item]))
