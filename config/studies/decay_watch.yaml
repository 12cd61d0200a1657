# Gull's Figure 2. Each row doubles the time watched. The first rows are so short that they
# almost surely hold no decay.
title: "A radioactive solid: the rate as time passes"
constants:
  true_rate: 1
  slowest: 1e-3
  fastest: 1e3
  intervals: 19
data:
  simulate:
    rows: 19
    end: geomspace(1 / 512, 512)
    seconds: where(end > min(end), end / 2, end)
    decays: poisson(true_rate * seconds)
  first: intervals
models:
  unknown rate:
    likelihood: decays ~ poisson(alpha * seconds)
    priors:
      alpha: loguniform(slowest, fastest)
reference: none
sweep:
  intervals: 0..19
keep_posteriors: true
