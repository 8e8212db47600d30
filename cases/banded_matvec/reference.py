import numpy as np


def offsets(m):
    return [row * m + column for row in (-1, 0, 1) for column in (-1, 0, 1)]


def band(rng, n, offset):
    """Zero where the neighbour lies outside the vector."""
    neighbours = np.arange(offset, n + offset)
    return rng.uniform(-1, 1, n) * ((neighbours >= 0) & (neighbours < n))


def banded_product(bands, x, m):
    padded = np.pad(x, m + 1)
    shifted = (padded[m + 1 + offset :][: len(x)] for offset in offsets(m))
    return sum(weights * values for weights, values in zip(bands, shifted, strict=True))
