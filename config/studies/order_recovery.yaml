title: How often is a cubic recognised as one?
reference: none
constants: {points: 100, noise: 0.3}
data:
  simulate:
    rows: points
    x: linspace(-1, 1)
    y: normal(1 + x - 2 * x**2 + 1.5 * x**3, noise)
models:
  polynomial:
    likelihood: y ~ normal(polynomial(x, M))
    each: {M: 1..8}
true_model: polynomial[M=4]
sweep:
  points: [15, 20, 30, 50, 100, 200, 500, 1000]
  noise: [0.03, 0.3, 1]
  seed: 1..400
recovery: 100
