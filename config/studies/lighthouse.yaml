# Gull's Figures 3 and 4, in miles.
title: Where is the lighthouse?
constants:
  true_x0: 1
  true_y: 1
  flashes: 1000
data:
  simulate:
    rows: 1000
    number: linspace(1, 1000)
    drawn: cauchy(true_x0, true_y)
    # The first two are placed far apart, so that there are two modes whatever the seed.
    x: where(number == 1, 3, where(number == 2, -2, drawn))
  first: flashes
priors:
  x0: uniform(-10, 10)
models:
  known distance:
    likelihood: x ~ cauchy(x0, true_y)
  unknown distance:
    likelihood: x ~ cauchy(x0, y)
    priors:
      y: uniform(0, 10)
reference: none
sweep:
  flashes: [1, 2, 3, 5, 10, 30, 100, 300, 1000]
keep_posteriors: true
