data: pastes.csv
priors:
  a: normal(50, 20)
  tau_u: halfnormal(5)
  tau_v: halfnormal(5)
  sigma: halfnormal(5)
  u: normal(0, tau_u)
  v: normal(0, tau_v)
models:
  m:
    likelihood: strength ~ normal(a + u[batch] + v[cask], sigma)
