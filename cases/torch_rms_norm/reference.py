def rms_norm(x, weight):
    import torch  # Here, so that the case is skipped without PyTorch instead of failing to load.

    return torch.nn.functional.rms_norm(x, weight.shape, weight, eps=1e-6)
