data:
  simulate:
    rows: 40
    dose: geomspace(0.01, 100)
    responders: binomial(25, 0.1 + 0.9 * logistic(1.4 * log(dose / 2)))
seed: 1
models:
  dose_response:
    likelihood: responders ~ binomial(25, floor_rate + (1 - floor_rate) * logistic(slope * log(dose / half)))
    priors:
      floor_rate: uniform(0, 0.5)
      slope: loguniform(0.1, 10)
      half: loguniform(0.01, 100)
