"""Distances in a flat universe of matter and dark energy."""

import numpy as np

_HUBBLE_DISTANCE = 299_792.458 / 70  # in Mpc; the study's offset absorbs any other H0
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)


def distance_modulus(z, omega_m, w0, wa):
    """In magnitudes, for dark energy whose pressure over density is w0 + wa * z / (1 + z)."""
    return 25 + 5 * np.log10((1 + z) * comoving_distance(z, omega_m, w0, wa))


def comoving_distance(z, omega_m, w0, wa):
    """In Mpc. Over the length of a standard ruler, it is the inverse of the angle that it spans."""
    # Gauss's rule in ln(1 + z), along which the integrand is nearly an exponential.
    extent = np.log1p(z)
    integral = 0.0
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        log_stretch = extent * (node + 1) / 2
        # Both densities are over (1 + z)**2, which the change of variable brings in.
        matter = omega_m * np.exp(log_stretch)
        growth = (1 + 3 * (w0 + wa)) * log_stretch + 3 * wa * np.expm1(-log_stretch)
        integral = integral + weight / np.sqrt(matter + (1 - omega_m) * np.exp(growth))
    return _HUBBLE_DISTANCE * integral * extent / 2
