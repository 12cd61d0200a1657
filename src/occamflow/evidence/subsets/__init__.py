"""The evidence of a model that averages over all subsets of its terms: Z = sum of p(S) Z(S).

A subset S is a row of booleans, one for each term. `routes` is the way in, and chooses among:

- `conjugate`, where Z(S) depends only on the rank and residual of S. It sums over every subset
  (`enumeration`) or, if there are too many, samples them (`sampler`).
- `members`, which gives each subset to the engine as a model of its own.
- `joint`, which samples the subsets together with the other parameters.
"""
