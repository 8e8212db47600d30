import numpy as np


def offsets(m):
    return [row * m + column for row in (-1, 0, 1) for column in (-1, 0, 1)]


def band(rng, n, offset):
    """Zero where the neighbour lies outside the vector."""
    values = rng.random(n, np.float32) - 0.5
    values[: max(0, -offset)] = values[max(0, n - offset) :] = 0
    return values


def banded_product(bands, x, m):
    padded = np.pad(x, m + 1)
    shifted = (padded[m + 1 + offset :][: len(x)] for offset in offsets(m))
    return sum(weights * values for weights, values in zip(bands, shifted, strict=True))
