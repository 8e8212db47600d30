"""PyTorch extensions: knowing one, its compiler flags, and our stand-in for the CUDA half of PyTorch.

| here | is |
|---|---|
| `overrides/` | headers that come before PyTorch's own |
| `absent/` | headers that PyTorch's include, for a machine that lacks them |
| `functions.h` | what makes a function of the user's callable |
| `stand_in.cpp` | the rest, which is linked with every extension |
"""

from cuda_harness.build.pytorch.detection import uses_pytorch
from cuda_harness.build.pytorch.installation import installation

__all__ = ["installation", "uses_pytorch"]
