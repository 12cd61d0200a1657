data:
  simulate:
    rows: 120
    energy: linspace(1, 10)
    counts: poisson(60 * energy**-1.2 + 14 * exp(-0.5 * ((energy - 6.4) / 0.25)**2))
seed: 1
models:
  counted_line:
    likelihood: counts ~ poisson(norm * energy**-index + h * exp(-0.5 * ((energy - c) / w)**2))
    priors:
      norm: loguniform(1, 1000)
      index: uniform(0, 4)
      h: loguniform(0.5, 100)
      c: uniform(1, 10)
      w: loguniform(0.05, 2)
