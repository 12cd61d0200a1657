# Gull's Figure 1. A model with no parameters has its likelihood for its evidence, so
# sweeping the count traces the Poisson law.
title: "A radioactive solid: five decays in five seconds"
constants:
  N: 5
  T: 5
  true_rate: 1
  slowest: 1e-3
  fastest: 1e3
data:
  simulate: {rows: 1, decays: N}
models:
  known rate:
    likelihood: decays ~ poisson(true_rate * T)
  unknown rate:
    likelihood: decays ~ poisson(alpha * T)
    priors:
      alpha: loguniform(slowest, fastest)
reference: none
sweep:
  N: 0..15
