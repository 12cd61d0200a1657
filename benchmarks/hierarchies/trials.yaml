data: trials.csv
priors:
  effect: normal(0, 1)
  tau: halfnormal(0.5)
  u: normal(-2, 2)
  v: normal(effect, tau)
models:
  m:
    likelihood: deaths ~ binomial(patients, logistic(u[trial] + v[trial] * treated))
