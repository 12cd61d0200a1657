# Brewer's example: a Bayes factor decides nothing until the prior odds are stated. The simulated
# galaxy is a disc with two faint clumps, so that, like any real one, it is not quite a Sersic.
title: "A lensed galaxy: a Sérsic profile, or many blobs?"
functions: lens.py
reference: none
constants:
  side: 40  # pixels
  pixel: 0.1  # arcseconds
  seeing: 1  # the blur's sd, in pixels
  noise: 1
  true_einstein_radius: 1.15
  true_axis_ratio: 0.7
  true_angle: 1.1
data:
  simulate:
    rows: 1600
    place: round(linspace(0, side**2 - 1))
    x: pixel * (place % side - (side - 1) / 2)
    y: pixel * (floor(place / side) - (side - 1) / 2)
    disc: >
      lensed_sersic(x, y, true_einstein_radius, true_axis_ratio, true_angle,
                    0.07, 0.04, 0.22, 1, -0.15, -0.5)
    clumps: >
      lensed_sersic(x, y, true_einstein_radius, true_axis_ratio, true_angle,
                    0.3, 0.14, 0.09, 0.5, 0, 0)
      + lensed_sersic(x, y, true_einstein_radius, true_axis_ratio, true_angle,
                      -0.17, -0.03, 0.09, 0.5, 0, 0)
    galaxy: 2.5 * disc + 3.3 * clumps
    image: normal(blurred(galaxy, seeing), noise)
priors:
  # The lens is centred on its own light, which has been subtracted.
  einstein_radius: uniform(0.7, 1.7)
  axis_ratio: uniform(0.4, 1)
  angle: uniform(0, pi)
  source_x: normal(0, 0.2)
  source_y: normal(0, 0.2)
  size: loguniform(0.1, 0.5)
models:
  sersic:
    likelihood: >
      image ~ normal(brightness * blurred(lensed_sersic(x, y, einstein_radius, axis_ratio, angle,
      source_x, source_y, size, index, e1, e2), seeing), noise)
    priors:
      brightness: loguniform(0.1, 100)
      index: loguniform(0.25, 6)
      e1: normal(0, 0.5)
      e2: normal(0, 0.5)
    probability: 1e-6  # Brewer would bet a million dollars against it
  blobs:
    likelihood: >
      image ~ normal(basis(blurred(lensed_blobs(x, y, einstein_radius, axis_ratio, angle,
      source_x, source_y, size), seeing), range=brightness), noise)
    priors:
      brightness: loguniform(0.1, 100)
