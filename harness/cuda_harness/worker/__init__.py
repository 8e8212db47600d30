"""The child process in which CUDA and the emulation live, and its supervisor."""
