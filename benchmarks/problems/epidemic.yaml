data: epidemic.csv
priors:
  beta: loguniform(0.1, 5)
  gamma: loguniform(0.05, 2)
models:
  sir:
    ode:
      time: day
      initial: {S: 999, I: 1}
      rates:
        S: -beta * S * I / 1000
        I: beta * S * I / 1000 - gamma * I
    likelihood: cases ~ poisson(I)
