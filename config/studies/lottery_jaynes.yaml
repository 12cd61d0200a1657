# Jaynes' answer: list every ticket for which the lottery could have been rigged, and sum.
title: Was the lottery rigged for any ticket?
constants: {tickets: 1000000}
data:
  values: {winner: [263878]}
models:
  fair:
    likelihood: winner ~ discrete_uniform(1, tickets)
  rigged:
    likelihood: winner ~ discrete_uniform(favourite, favourite)
    priors:
      favourite: discrete_uniform(1, tickets)
reference: none
