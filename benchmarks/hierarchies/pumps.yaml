data: pumps.csv
priors:
  shape: exponential(1)
  scale: lognormal(0, 2)
  rate: gamma(shape, 1 / scale)
models:
  m:
    likelihood: failures ~ poisson(rate[pump] * hours)
