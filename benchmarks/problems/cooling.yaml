data:
  simulate:
    rows: 60
    minutes: linspace(0, 45)
    temperature: normal(21 + 64 * exp(-minutes / 17), 0.6)
seed: 1
models:
  cooling:
    likelihood: temperature ~ normal(room + excess * exp(-minutes / tau), 0.6)
    priors:
      room: normal(20, 10)
      excess: uniform(0, 100)
      tau: loguniform(1, 300)
