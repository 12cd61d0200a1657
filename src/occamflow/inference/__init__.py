"""The integrators, which take a `Problem`, return an `Integral`, and know nothing of models.

Some words have one meaning throughout. A *score* is a coordinate in which the prior is a standard
normal distribution. A *height* is the log of the likelihood times that prior's density. A *root* of
a covariance is a matrix with root @ root.T equal to it. *Work* and *cost* are rough nanoseconds,
which are counted and never timed.
"""
