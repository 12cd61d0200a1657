# Gull's Figure 5. The priors differ by one degree of freedom, which shows only in few samples.
title: The mean and standard deviation of a Gaussian
constants:
  true_mu: 0
  true_sigma: 2
  samples: 100
data:
  simulate: {rows: 100, x: "normal(true_mu, true_sigma)"}
  first: samples
priors:
  sigma: loguniform(0.01, 100)
models:
  usual:
    likelihood: x ~ normal(mu, sigma)
    priors:
      mu: uniform(-100, 100)
  Tikochinsky:
    likelihood: x ~ normal(mu, sigma)
    priors:
      mu: uniform(-50 * sigma, 50 * sigma)
reference: none
sweep:
  samples: [5, 100]
keep_posteriors: true
