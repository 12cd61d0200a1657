# A sharp prediction pays for its sharpness against a wide reference, and gains against a narrow one.
title: How much of the entropic verdict rests on the reference?
data:
  simulate: {rows: 8, t: "linspace(0, 1)", y: "normal(1.5 * t, 1)"}
models:
  no signal:
    likelihood: y ~ normal(0, 1)
  offset:
    likelihood: y ~ normal(a, 1)
  drift:
    likelihood: y ~ normal(a + b * t, 1)
priors:
  a: normal(0, 2)
  b: normal(0, 2)
reference: flat
sweep:
  reference:
    - flat
    - normal(0, 10)
    - normal(0, 3)
    - normal(0, 2)
    - normal(0, 1.5)
    - normal(0, 1)
    - {distribution: flat, level: parameter}
    - {distribution: "normal(0, 3)", level: parameter}
    - {distribution: "normal(0, 1)", level: parameter}
