data: frailty.csv
priors:
  a: normal(0, 3)
  b: normal(0, 1)
  tau: halfnormal(1)
  shape: lognormal(0, 1)
  u: normal(0, tau)
models:
  m:
    likelihood: t ~ censored(weibull(shape, exp(a + b * treated + u[ward])), right=alive)
