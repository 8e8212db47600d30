import numpy as np


def polynomial_product(a, b):
    """The last axis holds each cell's coefficients."""
    powers = range(a.shape[2])
    return np.stack(
        [sum(a[..., i] @ b[..., power - i] for i in range(power + 1)) for power in powers], axis=2
    )
