title: Which law does the decay follow?
data:
  simulate:
    rows: 50
    t: geomspace(0.1, 40)
    error: 0.04
    signal: normal(4 * exp(-(t / 5)**0.7), error)
priors:
  a: uniform(0, 10)
  tau: loguniform(0.1, 100)
models:
  exponential:
    likelihood: signal ~ normal(a * exp(-t / tau), error)
  stretched:
    likelihood: signal ~ normal(a * exp(-(t / tau)**b), error)
    priors:
      b: uniform(0.2, 1)
  power_law:
    likelihood: signal ~ normal(a * (1 + t / tau)**-p, error)
    priors:
      p: uniform(0.5, 4)
