# A cosmological constant is a sharp prediction, which the evidence rewards and the entropic
# prior does not. For real supernovae, change `data` and `matrices` and nothing else.
title: "Is dark energy a cosmological constant?"
functions: dark_energy.py
constants:
  true_omega_m: 0.3
data:
  simulate:
    rows: 20
    z: geomspace(0.02, 1.4)
    mu: multinormal(distance_modulus(z, true_omega_m, -1, 0), C)
matrices:
  C: dark_energy_covariance.txt
# Before any theory: about as bright as in an empty universe, give or take a magnitude.
reference: mu ~ normal(distance_modulus(z, 0, -1 / 3, 0), 1)
priors:
  omega_m: uniform(0, 1)
  offset: normal(0, 0.3)  # the supernovae's absolute magnitude, and Hubble's constant
  w0: uniform(-2, 0)
  wa: normal(0, 1)
models:
  lambda:
    likelihood: mu ~ multinormal(distance_modulus(z, omega_m, -1, 0) + offset, C)
  constant_w:
    likelihood: mu ~ multinormal(distance_modulus(z, omega_m, w0, 0) + offset, C)
  w0_wa:
    likelihood: mu ~ multinormal(distance_modulus(z, omega_m, w0, wa) + offset, C)
