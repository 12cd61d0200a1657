data: basements.csv
priors:
  a: normal(0, 5)
  b: normal(0, 2)
  c: normal(0, 2)
  tau: halfnormal(1)
  sigma: halfnormal(2)
  u: normal(0, tau)
models:
  m:
    likelihood: level ~ normal(a + b * uranium + c * floor + u[county], sigma)
