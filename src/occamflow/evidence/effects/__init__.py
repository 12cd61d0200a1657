"""The reductions that integrate indexed parameters, or effects, out of a model.

`choice` picks one of four, each of which leaves a likelihood of the few remaining parameters:

- `linear_mixed`: normal effects in normal means, exactly;
- `conjugate`: one effect for each group under a conjugate prior, exactly;
- `by_group`: effects that are independent between groups, by a small lattice for each group;
- `laplace`: crossed and nested effects, by importance sampling from a Laplace approximation.

`integration` then integrates over the remaining parameters.
"""
