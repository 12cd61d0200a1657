data:
  simulate:
    rows: 36
    hours: geomspace(0.25, 36)
    level: lognormal(log(9 * exp(-0.12 * hours) * (1 - exp(-1.1 * hours))), 0.15)
seed: 1
models:
  absorption:
    likelihood: level ~ lognormal(log(scale * exp(-clearance * hours) * (1 - exp(-uptake * hours))), scatter)
    priors:
      scale: loguniform(0.1, 1000)
      clearance: loguniform(0.005, 2)
      uptake: loguniform(0.05, 20)
      scatter: loguniform(0.01, 2)
