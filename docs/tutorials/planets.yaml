title: How many planets?
data:
  simulate:
    rows: 60
    t: uniform(0, 120)
    error: uniform(0.8, 1.4)
    pull: 6 * (cos(true_anomaly(2 * pi * t / 7.3 + 1, 0.3) + 5) + 0.3 * cos(5))
    v: normal(pull + gp(t, matern32(3, 12)), error)
define:
  planet: K * (cos(true_anomaly(2 * pi * t / P + phase, e) + omega) + e * cos(omega))
priors:
  offset: normal(0, 20)
  K: loguniform(2, 50)
  P: loguniform(3, 100)
  e: truncated(rayleigh(0.2), 0, 0.7)
  omega: uniform(0, 2 * pi)
  phase: uniform(0, 2 * pi)
models:
  quiet:
    likelihood: v ~ normal(offset + repeat(N, planet), hypot(error, jitter))
    each: {N: 0..2}
    priors:
      jitter: loguniform(0.3, 10)
  active:
    likelihood: v ~ normal(offset + repeat(N, planet) + gp(t, matern32(amplitude, length)), error)
    each: {N: 0..2}
    priors:
      amplitude: loguniform(0.5, 10)
      length: loguniform(3, 100)
