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
functions: spike.py
data:
  simulate:
    rows: N
    x: linspace(-1, 1)
    drawn: normal(0, 1)
    y: noise * with_sums(x, drawn, M, signal, N - M)
priors:
  R: loguniform(least_R, greatest_R)
  sigma: loguniform(1e-6, 100)
models:
  curve with known noise:
    likelihood: y ~ normal(polynomial(x, M, range=R), noise)
  no curve with known noise:
    likelihood: y ~ normal(0, noise)
  curve with unknown noise:
    likelihood: y ~ normal(polynomial(x, M, range=R), sigma)
  no curve with unknown noise:
    likelihood: y ~ normal(0, sigma)
reference: none
sweep:
  signal: [
    30, 40, 50, 60, 70, 80, 90, 100, 300, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 4e11
  ]
