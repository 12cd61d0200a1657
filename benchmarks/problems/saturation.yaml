data:
  simulate:
    rows: 30
    s: geomspace(0.05, 20)
    rate: lognormal(log(12 * s / (1.5 + s)), 0.08)
seed: 1
models:
  saturation:
    likelihood: rate ~ lognormal(log(top * s / (half + s)), scatter)
    priors:
      top: loguniform(0.1, 1000)
      half: loguniform(0.01, 100)
      scatter: loguniform(0.001, 1)
