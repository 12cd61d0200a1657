data:
  simulate:
    rows: 500
    x: uniform(0, 10)
    error: uniform(0.2, 0.6)
    y: normal(1 + 0.5 * x - 1.2 * maximum(x - 6, 0), sqrt(error**2 + 0.3**2))
seed: 1
models:
  broken_line:
    likelihood: y ~ normal(a + b * x + change * maximum(x - knee, 0), sqrt(error**2 + scatter**2))
    priors:
      a: uniform(-10, 10)
      b: uniform(-5, 5)
      change: uniform(-5, 5)
      knee: uniform(0, 10)
      scatter: loguniform(0.01, 10)
