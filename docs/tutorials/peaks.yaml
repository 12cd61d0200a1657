title: How many peaks are in the spectrum?
data:
  simulate:
    rows: 100
    energy: linspace(0, 50)
    counts: poisson(8 + 40 * exp(-0.5 * ((energy - 18) / 2)**2) + 25 * exp(-0.5 * ((energy - 26) / 2)**2))
models:
  peaks:
    likelihood: counts ~ poisson(background + repeat(K, h * exp(-0.5 * ((energy - c) / w)**2), shared=[w]))
    each: {K: 0..3}
    priors:
      background: loguniform(1, 100)
      h: loguniform(10, 200)
      c: uniform(min(energy), max(energy))
      w: loguniform(0.5, 10)
