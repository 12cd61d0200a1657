import numpy as np


def wave(t, c, a, b, P):
    x = 2 * np.pi * t / P
    return c + a * np.cos(x) + b * np.sin(x)
