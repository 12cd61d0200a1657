# Each ticket is an interval of width 1, so that the reference can be any smooth density.
title: The sure thing under references that favour some tickets
constants: {tickets: 1000000, winning: 263878}
data:
  simulate: {rows: 1, winner: winning}
models:
  fair:
    likelihood: winner ~ uniform(0.5, tickets + 0.5)
  rigged:
    likelihood: winner ~ uniform(winning - 0.5, winning + 0.5)
reference: uniform(0.5, tickets + 0.5)
sweep:
  reference:
    - uniform(0.5, tickets + 0.5)
    - exponential(5 / tickets)
    - normal(tickets / 2, tickets / 6)
  winning: linspace(1, 1000000, 38)
