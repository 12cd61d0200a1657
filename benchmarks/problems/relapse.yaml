data:
  simulate:
    rows: 250
    age: normal(0, 1)
    marker: normal(0.4 * age, 1)
    treated: bernoulli(0.5)
    smoker: bernoulli(0.3)
    relapsed: bernoulli(logistic(-0.5 + 0.6 * age + 0.8 * marker - treated + 0.4 * smoker - 0.5 * treated * marker))
seed: 1
models:
  relapse:
    likelihood: relapsed ~ bernoulli(logistic(b0 + b1 * age + b2 * marker + b3 * treated + b4 * smoker + b5 * treated * marker + b6 * age**2))
    priors:
      b0: normal(0, 2.5)
      b1: normal(0, 1.5)
      b2: normal(0, 1.5)
      b3: normal(0, 1.5)
      b4: normal(0, 1.5)
      b5: normal(0, 1.5)
      b6: normal(0, 1.5)
