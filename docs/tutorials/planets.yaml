title: How many planets?
define:
  planet: K * (cos(true_anomaly(2 * pi * t / P + phase, e) + omega) + e * cos(omega))
data:
  simulate:
    rows: 70
    t: uniform(0, 150)
    inner: 4 * (cos(true_anomaly(2 * pi * t / 6.3 + 1, 0.1) + 2) + 0.1 * cos(2))
    outer: 6 * (cos(true_anomaly(2 * pi * t / 17.5, 0.3) + 5) + 0.3 * cos(5))
    error: uniform(0.8, 1.4)
    v: normal(inner + outer + gp(t, matern32(3, 12)), error)
priors:
  offset: normal(0, 20)
  K: loguniform(1, 50)
  P: loguniform(3, 100)
  e: truncated(rayleigh(0.2), 0, 0.7)
  omega: uniform(0, 2 * pi)
  phase: uniform(0, 2 * pi)
models:
  quiet_star:
    likelihood: v ~ normal(offset + repeat(N, planet), hypot(error, jitter))
    each: {N: 0..3}
    priors:
      jitter: loguniform(0.3, 10)
  active_star:
    likelihood: v ~ normal(offset + repeat(N, planet) + gp(t, matern32(amplitude, length)), error)
    each: {N: 0..3}
    priors:
      amplitude: loguniform(0.5, 10)
      length: loguniform(5, 100)
