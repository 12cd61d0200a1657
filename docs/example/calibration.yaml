data: calibration.csv
models:
  poly:
    likelihood: voltage ~ normal(polynomial(temperature, M))
    each: {M: 1..12}
