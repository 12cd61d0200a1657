data: enzymes.csv
priors:
  a: normal(2, 2)
  half: lognormal(0, 1.5)
  tau: halfnormal(1)
  sigma: halfnormal(2)
  top: lognormal(a, tau)
models:
  m:
    likelihood: rate ~ normal(top[batch] * substrate / (half + substrate), sigma)
