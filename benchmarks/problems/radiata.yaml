data: radiata.csv  # public data, in the folder that OCCAMFLOW_DATA names
seed: 1
models:
  radiata:
    likelihood: y ~ normal(a + b * (x - mean(x)), 1 / sqrt(tau))
    priors:
      tau: gamma(3, 180000)
      a: normal(3000, 1 / sqrt(0.06 * tau))
      b: normal(185, 1 / sqrt(6 * tau))
