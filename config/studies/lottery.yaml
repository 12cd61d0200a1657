# Brewer's "sure thing": a model made after the draw, which predicts just the ticket that won.
title: Was the lottery rigged for the ticket that won?
constants: {tickets: 1000000, winning: 263878}
data:
  values: {winner: [263878]}
models:
  fair:
    likelihood: winner ~ discrete_uniform(1, tickets)
  rigged:
    likelihood: winner ~ discrete_uniform(winning, winning)
reference: winner ~ discrete_uniform(1, tickets)
