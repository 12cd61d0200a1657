# Each value of theta is a theory of one measurement, and the larger theta, the vaguer the theory.
title: Three stages of knowledge, for one parameter and one datum
constants:
  theta: 0
  observed: 1.2
  noise: 0.6
  growth: 0.3
  reference_width: 2
data:
  simulate: {rows: 1, D: observed}
models:
  theory:
    likelihood: D ~ normal(theta, noise * exp(growth * theta))
reference: normal(0, reference_width)
sweep:
  theta: linspace(-4, 4, 81)
