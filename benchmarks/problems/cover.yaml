data:
  simulate:
    rows: 120
    rain: uniform(-1, 1)
    grazing: uniform(0, 1)
    cover: beta(14 * logistic(0.4 + 1.1 * rain - 0.9 * grazing), 14 * logistic(0.9 * grazing - 0.4 - 1.1 * rain))
seed: 1
models:
  cover:
    likelihood: cover ~ beta(precision * logistic(a + b * rain + c * grazing), precision * logistic(-(a + b * rain + c * grazing)))
    priors:
      a: normal(0, 2)
      b: normal(0, 2)
      c: normal(0, 2)
      precision: loguniform(1, 500)
