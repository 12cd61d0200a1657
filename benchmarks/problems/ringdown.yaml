data:
  simulate:
    rows: 150
    t: linspace(0, 15)
    y: normal(1.5 * exp(-t / 6) * cos(3.1 * t + 0.4), 0.2)
seed: 1
models:
  ringdown:
    likelihood: y ~ normal(a * exp(-t / tau) * cos(w * t + phase), sigma)
    priors:
      a: uniform(0, 10)
      tau: loguniform(0.5, 50)
      w: uniform(0.5, 10)
      phase: uniform(-pi, pi)
      sigma: loguniform(0.01, 5)
