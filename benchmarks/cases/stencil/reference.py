import numpy as np


def smooth(a):
    padded = np.pad(a, 1, mode="edge")
    return 0.2 * (a + padded[1:-1, :-2] + padded[1:-1, 2:] + padded[:-2, 1:-1] + padded[2:, 1:-1])
