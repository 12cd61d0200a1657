# Sampled, so that any difference in the random streams would show, and slow enough to cancel.
constants: {noise: 0.5}
data:
  simulate: {rows: 40, t: "linspace(0, 10)", y: "student_t(3, 1 + 5 * exp(-t / 2), noise)"}
models:
  decay:
    likelihood: y ~ student_t(3, b + a * exp(-t / tau), s)
    priors:
      a: uniform(0, 10)
      b: uniform(-5, 5)
      tau: loguniform(0.1, 20)
      s: loguniform(0.05, 5)
  level:
    likelihood: y ~ normal(polynomial(t, M))
    each: {M: [1]}  # so that a wildcard holds an equals sign
accuracy: 0.002
sweep:
  noise: [-1, 0.5, 1]  # the first fails, as it must in both runs
  seed: 1..8
