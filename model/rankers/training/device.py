"""Where training runs."""

import torch


def training_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"
