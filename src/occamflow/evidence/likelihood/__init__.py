"""A model's likelihood, with whatever can be integrated without a search taken out.

`base` gives the interface. `pointwise` integrates nothing, and is the plain route for any
statement. `gaussian` is the way in to the reductions of normal statements, which run in this order:

1. `design` builds the columns of the linear model, and reduces its rows to a triangle.
2. `projection` and `normal_statement` integrate the basis coefficients, and `noise` the noise.
3. `linear` integrates the linear parameters, and `waves` turns phases into more of them.

`change_points` sums over the places of change points, with the conjugate `levels` between them.
"""
