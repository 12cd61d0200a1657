title: Does the flare fade at one rate in both bands?
tables:
  optical:
    simulate:
      rows: 30
      t: linspace(0, 20)
      error: 0.15
      flux: normal(3 * exp(-t / 6), error)
  xray:
    simulate:
      rows: 25
      t: linspace(0, 24)
      counts: poisson(2 + 40 * exp(-t / 6))
define:
  fading: exp(-t / tau)
  half_life: tau * log(2)
priors:
  a: uniform(0, 10)
  h: loguniform(1, 300)
  background: uniform(0, 10)
  tau: loguniform(0.5, 50)
models:
  one_rate:
    likelihood:
      - optical.flux ~ normal(a * fading, error)
      - xray.counts ~ poisson(background + h * fading)
  two_rates:
    likelihood:
      - optical.flux ~ normal(a * fading, error)
      - xray.counts ~ poisson(background + h * exp(-t / tau_x))
    priors:
      tau_x: loguniform(0.5, 50)
