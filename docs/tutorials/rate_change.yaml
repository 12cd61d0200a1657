title: Did the rate of events change?
data:
  simulate:
    rows: 180
    is_early: bernoulli(0.67)
    date: uniform(where(is_early, 1900, 1940), where(is_early, 1940, 2000))
  bin: {column: date, width: 1}
priors:
  rate: loguniform(0.1, 10)
models:
  steady:
    likelihood: count ~ poisson(rate)
  step:
    likelihood: count ~ poisson(where(date < change, rate, later_rate))
    priors:
      change: uniform(min(date), max(date))
      later_rate: loguniform(0.1, 10)
