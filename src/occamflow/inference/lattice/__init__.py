"""Integration of smooth posteriors by randomly shifted lattices laid over their peaks.

`peaks` and `rule` do many small integrals at once, as the groups of a hierarchy need. `search`,
`proposal` and `integrator` use them for the one integral of a `Problem`, which `lines` and `ridges`
check, and `control` makes more accurate.
"""
