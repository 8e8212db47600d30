"""Between NumPy's arrays and PyTorch's tensors, for references. Only `tensor` imports PyTorch."""

import sys
from typing import Any

import numpy as np


def tensor(array: Any, dtype: Any = None) -> Any:
    """A copy, as a tensor on the CPU. `dtype` is one of the case's, such as `bfloat16`."""
    import torch

    copy = np.array(array, dtype)
    if copy.dtype.isbuiltin == 1:
        return torch.from_numpy(copy)
    # PyTorch has bfloat16 and its like under the same names, but takes only their bits from NumPy.
    return torch.from_numpy(copy.view(f"i{copy.itemsize}")).view(getattr(torch, copy.dtype.name))


def without_tensor(value: Any) -> Any:
    """A tensor as an array, and anything else as it is."""
    if (torch := sys.modules.get("torch")) is None or not isinstance(value, torch.Tensor):
        return value
    is_narrow = value.is_floating_point() and value.itemsize < 4
    return (value.float() if is_narrow else value).numpy(force=True)
