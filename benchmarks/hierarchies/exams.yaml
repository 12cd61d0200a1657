data: exams.csv
priors:
  tau: halfnormal(1)
  ease: normal(0, 3)
  u: normal(0, tau)
models:
  m:
    likelihood: right ~ bernoulli(logistic(ease[question] + u[pupil]))
