title: How many terms does the calibration curve need?
data:
  simulate:
    rows: 40
    load: linspace(0, 10)
    reading: normal(0.2 + 1.5 * load - 0.02 * load**2, 0.03)
models:
  poly:
    likelihood: reading ~ normal(polynomial(load, M))
    each: {M: 1..8}
