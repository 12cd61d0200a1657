data: latencies.csv
priors:
  a: normal(0, 2)
  b: normal(0, 1)
  tau_u: halfnormal(0.5)
  tau_v: halfnormal(0.5)
  shape: lognormal(2, 1)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: t ~ gamma(shape, shape * exp(-(a + b * primed + u[person] + v[word])))
