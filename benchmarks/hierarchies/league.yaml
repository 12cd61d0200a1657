data: league.csv
priors:
  advantage: normal(0, 1)
  tau: halfnormal(1)
  skill: normal(0, tau)
models:
  m:
    likelihood: won ~ bernoulli(logistic(advantage + skill[home] - skill[away]))
