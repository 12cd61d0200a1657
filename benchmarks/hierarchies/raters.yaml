data: raters.csv
priors:
  a: normal(0, 10)
  b: normal(0, 3)
  tau: halfnormal(3)
  sigma: halfnormal(3)
  u: normal(0, tau)
models:
  m:
    likelihood: y ~ student_t(4, a + b * x + u[rater], sigma)
