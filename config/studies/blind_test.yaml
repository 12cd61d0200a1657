# The paper's data do not survive. These match what it says of them: 100 rows, ten terms,
# a sum of y squared of 4000, and noise of 1e-4.
title: "Gull's blind test: how many terms?"
constants:
  noise: 1e-4
  sum_of_squares: 4000
data:
  simulate:
    rows: 100
    x: linspace(-1, 1)
    angle: arccos(x)  # cos(k * angle) is Chebyshev's polynomial of degree k
    shape: >
      1 + 4 * x - 2.5 * cos(2 * angle) + 3 * cos(3 * angle) - 1.4 * cos(4 * angle)
      + 0.6 * cos(5 * angle) - 0.25 * cos(6 * angle) + 0.08 * cos(7 * angle)
    # The ninth term is plain in the residuals, and the tenth only just there.
    curve: >
      shape * sqrt(sum_of_squares / sum(shape**2))
      + noise * (8 * cos(8 * angle) + 1.25 * cos(9 * angle))
    y: normal(curve, noise)
models:
  polynomial:
    likelihood: y ~ normal(polynomial(x, M, range=R), sigma)
    each: {M: 1..14}
    priors:
      sigma: loguniform(1e-6, 100)
      R: loguniform(0.01, 1000)
