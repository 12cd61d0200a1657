"""The evidence Z of a model: its likelihood L, averaged over its prior. Nothing here does I/O.

As much of that integral as possible is done exactly. A step that does so is called a reduction, and
it leaves a `Likelihood` of fewer parameters. The integrators of `occamflow.inference` do the rest.

Start reading at `engine`, which chooses a route for each model, and go on to `reductions`.

- `structure` analyses the formulas, to find which reductions apply.
- `likelihood` holds the reductions: linear parameters, basis terms, noise, waves, change points.
- `effects` integrates indexed parameters, `subsets` sums over subsets of terms, and `mixtures` sums
  over allocations of rows to components.
- `problem` presents what is left to the integrators, and `search` tells them where modes may lie.
- `posterior` computes what is reported of a fit, besides its evidence.

Parameters travel as `Values`: a mapping from each name to an array with one row for each point, and
one column (or one for each group, if the parameter is indexed). A parameter's *score* is the
standard normal quantile of its prior probability, so every prior is a standard normal in scores.
Costs and work are rough nanoseconds, which are counted and never timed.
"""
