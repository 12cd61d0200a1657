data: tumours.csv
priors:
  mean: beta(1, 1)
  size: lognormal(2, 1.5)
  p: beta(mean * size, (1 - mean) * size)
models:
  m:
    likelihood: k ~ binomial(n, p[trial])
