"""Maximum entropy, and Brewer's entropic prior on models.

Throughout, S is minus the Kullback-Leibler divergence of a model's predictions from a *reference*
distribution of the data, and a model's entropic weight is exp S. `weights` is the way in.
"""
