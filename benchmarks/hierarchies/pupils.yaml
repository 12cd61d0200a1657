data: pupils.csv
priors:
  a: normal(50, 20)
  b: normal(0, 10)
  sigma: halfnormal(10)
  tau_u: halfnormal(5)
  tau_v: halfnormal(5)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: y ~ normal(a + b * x + u[school] + v[school, room], sigma)
