title: "Mr A against Mr B: the Occam factor as the prior range grows"
reference: none
constants: {error: 1, width: 20}
data:
  simulate: {rows: 1, y: 3 * error}  # one measurement, three errors from Mr A's prediction
models:
  Mr A:
    likelihood: y ~ normal(0, error)
  Mr B:
    likelihood: y ~ normal(lambda, error)
    priors:
      lambda: uniform(-width / 2, width / 2)
sweep:
  width: [0.1, 0.2, 0.5, 1, 1.5, 2..8, 10, 14, 20, 30, 50, 100, 200, 500, 1000, 2000, 5000, 10000]
