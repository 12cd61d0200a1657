data: surveys.csv
priors:
  a: normal(0, 3)
  tau_u: halfnormal(1)
  tau_v: halfnormal(1)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: n ~ poisson(exp(a + u[site] + v[year]))
