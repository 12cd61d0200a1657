"""A galaxy seen through a gravitational lens and a telescope.

Positions are in arcseconds from the centre of the lens, and angles in radians from the x axis.
Parameters arrive with shape (points, 1), so one call makes many images.
"""

import math

import numpy as np
from scipy import special

# Each ring's number of blobs, radius and blobs' width, in units of the source's size. They grow
# outwards, because a galaxy's centre is sharper than its outskirts.
_RINGS = ((1, 0.0, 0.25), (6, 0.5, 0.3), (12, 1.15, 0.4), (12, 2.1, 0.65))


def deflection(x, y, einstein_radius, axis_ratio, angle):
    """That of a singular isothermal ellipsoid, as its x and y components."""
    major, minor = _turned(x, y, angle)
    eccentricity = np.sqrt(np.maximum(1 - axis_ratio**2, 1e-16))
    scale = eccentricity / np.sqrt((axis_ratio * major) ** 2 + minor**2 + 1e-30)
    strength = einstein_radius * np.sqrt(axis_ratio) / eccentricity
    return _turned(
        strength * np.arctan(scale * major), strength * np.arctanh(scale * minor), -angle
    )


def lensed_sersic(x, y, einstein_radius, axis_ratio, angle, x0, y0, size, index, e1, e2):
    """A Sersic source at (x0, y0), of unit brightness at its half-light radius, `size`.

    Its ellipticity (e1, e2) has the length ln(major / minor), and twice the major axis's angle.
    """
    shift_x, shift_y = deflection(x, y, einstein_radius, axis_ratio, angle)
    major, minor = _turned(x - shift_x - x0, y - shift_y - y0, np.arctan2(e2, e1) / 2)
    stretch = np.exp(np.hypot(e1, e2))
    squares = (major**2 / stretch + minor**2 * stretch) / size**2
    steepness = special.gammaincinv(2 * index, 0.5)
    return _exp(steepness * (1 - squares ** (0.5 / index)))


def lensed_blobs(x, y, einstein_radius, axis_ratio, angle, x0, y0, size):
    """Gaussian blobs on rings around (x0, y0). The last axis runs over their images."""
    shift_x, shift_y = deflection(x, y, einstein_radius, axis_ratio, angle)
    u, v = (x - shift_x - x0) / size, (y - shift_y - y0) / size
    powers = np.stack([u**2 + v**2, u, v, np.ones_like(u)], axis=-2)
    return _exp(_BLOB_EXPONENTS @ powers).mT


def blurred(images, seeing):
    """Square images, stored row by row, after a Gaussian blur whose sd is `seeing` pixels."""
    stack = np.moveaxis(np.atleast_2d(images), 1, -1)
    side = math.isqrt(stack.shape[-1])
    steps = np.arange(side)
    kernel = np.exp(-0.5 * np.minimum((steps[:, None] - steps) / seeing, 12) ** 2)
    kernel /= kernel[side // 2].sum()
    result = kernel @ (stack.reshape(-1, side) @ kernel).reshape(-1, side, side)
    return np.moveaxis(result.reshape(stack.shape), -1, 1)


def _turned(x, y, angle):
    """The same vector, on axes turned by the angle."""
    cos, sin = np.cos(angle), np.sin(angle)
    return cos * x + sin * y, cos * y - sin * x


def _exp(exponent):
    """With a floor, since numbers that underflow are slow."""
    return np.exp(np.maximum(exponent, -200))


def _blob_exponents():
    """Each blob's -((u - a)**2 + (v - b)**2) / (2 * width**2), by powers of u and v."""
    rows = []
    for ring, (count, radius, width) in enumerate(_RINGS):
        for turn in 2 * np.pi * (np.arange(count) + ring / 2) / count:
            a, b = radius * np.cos(turn), radius * np.sin(turn)
            rows.append(np.array([-1, 2 * a, 2 * b, -(radius**2)]) / (2 * width**2))
    return np.array(rows)


_BLOB_EXPONENTS = _blob_exponents()
