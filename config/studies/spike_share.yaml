# The spike is the hypothesis that the data are all noise, so its share of the integral is a
# Bayes factor. The data are those of spike.yaml.
title: "The spike: a curve against noise alone"
constants:
  N: 100
  M: 10
  noise: 1e-4
  signal: 60
  least_R: noise * sqrt(M / N)  # where beta * noise**2 = 1 and the spike begins
  greatest_R: 1000
data:
  simulate:
    rows: N
    angle: pi * (linspace(1, N) - 0.5) / N  # where Chebyshev's polynomials are orthogonal
    x: cos(angle)
    y: noise * sqrt(2 / N) * (sqrt(signal) * cos((M - 1) * angle) + sqrt(N - M) * cos(61 * angle))
priors:
  R: loguniform(least_R, greatest_R)
  sigma: loguniform(1e-6, 100)
models:
  curve, known noise:
    likelihood: y ~ normal(polynomial(x, M, range=R), noise)
  no curve, known noise:
    likelihood: y ~ normal(0, noise)
  curve, unknown noise:
    likelihood: y ~ normal(polynomial(x, M, range=R), sigma)
  no curve, unknown noise:
    likelihood: y ~ normal(0, sigma)
reference: none
sweep:
  signal: [
    30, 40, 50, 60, 70, 80, 90, 100, 300, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 4e11
  ]
