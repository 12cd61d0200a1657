data:
  simulate:
    rows: 300
    load: uniform(0, 2)
    life: gamma(3, 3 / exp(2 - 0.8 * load))
seed: 1
models:
  lifetimes:
    likelihood: life ~ gamma(shape, shape / exp(a + b * load))
    priors:
      shape: loguniform(0.1, 100)
      a: normal(0, 5)
      b: normal(0, 5)
