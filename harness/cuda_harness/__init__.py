"""Find the sizes at which a CUDA kernel is wrong.

PYTEST_DONT_REWRITE: `cuda_harness.pth` imports this before pytest starts, and pytest would warn of that.
"""
