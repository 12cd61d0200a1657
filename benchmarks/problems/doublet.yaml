data:
  simulate:
    rows: 160
    shift: linspace(-8, 8)
    signal: student_t(4, 1 + 0.04 * shift + 3 / (1 + ((shift + 1.2) / 0.7)**2) + 1.6 / (1 + ((shift - 1.3) / 0.7)**2), 0.15)
seed: 1
models:
  doublet:
    likelihood: signal ~ student_t(4, a + b * shift + h1 / (1 + ((shift - c) / w)**2) + h2 / (1 + ((shift - c - gap) / w)**2), sigma)
    priors:
      a: normal(0, 5)
      b: normal(0, 1)
      h1: uniform(0, 10)
      h2: uniform(0, 10)
      c: uniform(-6, 4)
      gap: uniform(0.5, 5)
      w: loguniform(0.1, 3)
      sigma: loguniform(0.01, 2)
