import numpy as np


def row_lengths(rng, rows, cols):
    """Empty rows, short ones, and some around one and two turns of a warp."""
    return np.minimum(rng.choice([0, 1, 2, 5, 31, 32, 33, 65], rows), cols)
