import numpy as np


def kepler(t, P, K, e, w, M0):
    M = np.mod(2 * np.pi * t / P + M0, 2 * np.pi)
    E = M + 0.85 * e * np.sign(np.sin(M))
    for _ in range(6):
        E = E - (E - e * np.sin(E) - M) / (1 - e * np.cos(E))
    v = 2 * np.arctan2(np.sqrt(1 + e) * np.sin(E / 2), np.sqrt(1 - e) * np.cos(E / 2))
    return K * (np.cos(v + w) + e * np.cos(w))
