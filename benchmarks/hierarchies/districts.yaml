data: districts.csv
priors:
  a: normal(0, 1)
  b: normal(0, 1)
  tau: exponential(1)
  u: normal(0, tau)
models:
  m:
    likelihood: cases ~ poisson(expected * exp(a + b * poverty + u[district]))
