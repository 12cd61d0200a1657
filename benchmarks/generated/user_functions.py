"""Models that a study hides from occamflow's view of the formula."""

import numpy as np


def user_wave(cycles, amplitude, phase):
    return amplitude * np.sin(2 * np.pi * cycles + phase)


def user_harmonic(cycles, a, b):
    return a * np.cos(2 * np.pi * cycles) + b * np.sin(2 * np.pi * cycles)


def user_peak(x, height, centre, width):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2)
