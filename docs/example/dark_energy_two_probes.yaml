# config/studies/dark_energy.yaml, with the baryon acoustic scale as a second probe.
title: "Is dark energy a cosmological constant, by two probes?"
functions: ../../config/studies/dark_energy.py
constants:
  true_omega_m: 0.3
data:
  simulate:
    rows: 20
    z: geomspace(0.02, 1.4)
    mu: multinormal(distance_modulus(z, true_omega_m, -1, 0), C)
matrices:
  C: ../../config/studies/dark_energy_covariance.txt
tables:
  bao:  # the comoving distance over the sound horizon
    simulate:
      rows: 6
      z: linspace(0.3, 2.3)
      error: 0.012 * comoving_distance(z, true_omega_m, -1, 0) / 144
      ratio: normal(comoving_distance(z, true_omega_m, -1, 0) / 144, error)
reference:
  - mu ~ normal(distance_modulus(z, 0, -1 / 3, 0), 1)
  - bao.ratio ~ normal(comoving_distance(z, 0, -1 / 3, 0) / 144, 10)
priors:
  omega_m: uniform(0, 1)
  offset: normal(0, 0.3)
  ruler: uniform(120, 170)  # the sound horizon in Mpc, were Hubble's constant 70 km/s/Mpc
  w0: uniform(-2, 0)
  wa: normal(0, 1)
models:
  lambda:
    likelihood:
      - mu ~ multinormal(distance_modulus(z, omega_m, -1, 0) + offset, C)
      - bao.ratio ~ normal(comoving_distance(z, omega_m, -1, 0) / ruler, error)
  constant_w:
    likelihood:
      - mu ~ multinormal(distance_modulus(z, omega_m, w0, 0) + offset, C)
      - bao.ratio ~ normal(comoving_distance(z, omega_m, w0, 0) / ruler, error)
  w0_wa:
    likelihood:
      - mu ~ multinormal(distance_modulus(z, omega_m, w0, wa) + offset, C)
      - bao.ratio ~ normal(comoving_distance(z, omega_m, w0, wa) / ruler, error)
