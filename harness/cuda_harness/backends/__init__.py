"""What runs a kernel: a GPU, or the CPU emulation."""
