"""Devices other than the plain CPU, all of which go through PyTorch."""

import math
import re
from typing import Any

from isogloss.core.arrays import Array
from isogloss.core.errors import OptionError
from isogloss.core.extras import require_extra

CPU = "cpu"
TORCH_CPU = "torch-cpu"  # the GPU's code without a GPU, for testing


def check_device(device: str) -> None:
    if device == CPU:
        return
    match = re.fullmatch(rf"{TORCH_CPU}|cuda(?::(\d+))?", device)
    if not match:
        raise OptionError(
            f"Unknown device {device!r}. Choose from: cpu, cuda, cuda:N, {TORCH_CPU}."
        )
    require_extra("torch", f"The device {device}", "torch")
    import torch

    if device != TORCH_CPU and int(match[1] or 0) >= torch.cuda.device_count():
        raise OptionError(
            f"There is no device {device}: PyTorch sees {torch.cuda.device_count()} GPUs."
        )


def free_bytes(device: str) -> float:
    """The memory that a PyTorch device has left. The processor's is taken to be enough."""
    import torch

    return math.inf if device == TORCH_CPU else float(torch.cuda.mem_get_info(device)[0])


def torch_name(device: str) -> str:
    return CPU if device == TORCH_CPU else device


def place(array: Array, device: str) -> Any:
    """The array itself for the CPU, and otherwise a tensor on the device."""
    if device == CPU:
        return array
    import torch

    return torch.from_numpy(array).to(torch_name(device))
