data:
  simulate:
    rows: 156
    week: linspace(0, 155)
    cases: poisson(2 + 11 * exp(-0.003 * week + 0.9 * cos(2 * pi * (week - 7) / 52)))
seed: 1
models:
  seasons:
    likelihood: cases ~ poisson(imported + level * exp(trend * week + swing * cos(2 * pi * (week - worst) / 52)))
    priors:
      imported: uniform(0, 20)
      level: loguniform(0.5, 200)
      trend: normal(0, 0.01)
      swing: uniform(0, 3)
      worst: uniform(0, 52)
