# Robertson's (1966) stiff reactions, with two of the rate constants unknown.
data: robertson.csv
priors:
  slow: loguniform(0.004, 0.4)
  back: loguniform(1e3, 1e5)
models:
  reactions:
    ode:
      time: t
      initial: {A: 1, B: 0, C: 0}
      rates:
        A: back * B * C - slow * A
        B: slow * A - back * B * C - 3e7 * B**2
        C: 3e7 * B**2
    likelihood: product ~ normal(C, 0.01)
