# The evidence at a fixed range is the integrand of Gull's "sermon on the spike". It depends on
# the data through two sums, so y is scaled to have them exactly: M terms explain
# signal * noise**2, and leave (N - M) * noise**2. The paper's example has signal = 4e11.
title: "The spike: the evidence as the curve's range shrinks"
constants:
  N: 100
  M: 10
  noise: 1e-4
  signal: 60
  excess: 0  # ln(beta), counted from Gull's estimate of beta
  beta: M / (signal * noise**2) * exp(excess)
  R: sqrt(M / (N * beta))
functions: spike.py
data:
  simulate:
    rows: N
    x: linspace(-1, 1)
    drawn: normal(0, 1)
    y: noise * with_sums(x, drawn, M, signal, N - M)
models:
  known noise:
    likelihood: y ~ normal(polynomial(x, M, range=R), noise)
  unknown noise:
    likelihood: y ~ normal(polynomial(x, M, range=R), sigma)
    priors:
      sigma: loguniform(1e-6, 100)
reference: none
sweep:
  signal: [60, 4e11]
  excess: [
    -4, -3, -2, -1.5, -1, -0.75, -0.5, -0.25, 0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.25,
    2.5, 2.75, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 10, 14, 18, 22, 23, 24, 25, 26, 28, 32
  ]
