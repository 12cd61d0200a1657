data: reaction.csv
priors:
  a0: normal(2, 0.5)
  k1: loguniform(0.01, 10)
  k2: loguniform(0.013, 9)
  sigma: loguniform(0.005, 1)
models:
  chain:
    ode:
      time: t
      initial: {A: a0, B: 0}
      rates: {A: -k1 * A, B: k1 * A - k2 * B}
    likelihood:
      - first ~ normal(A, sigma)
      - second ~ normal(B, sigma)
