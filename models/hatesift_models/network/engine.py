"""What the scorer needs from the hardware, and the choice of it."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

from tokenizers import Tokenizer

from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_models.network.weights import Array

Device = Literal["auto", "cpu", "cuda"]
LANE = "scoring"  # starts the name of a thread that does nothing else, and so may keep state of the engine's


class Engine(Protocol):
    name: str
    tokenizer: Tokenizer
    is_coarse: bool  # whether `exact` makes a difference
    batch_tokens: int  # a batch that keeps the hardware busy without holding posts for long

    def place(self, array: Array) -> Array:
        """The array where this engine leaves its sentence vectors: on CUDA, as a tensor on the card."""

    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[Array, Array]:
        """Token ids, sorted by length, to logits [windows, members, outputs] and sentence vectors."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    if device != "cpu" and _has_cuda():
        return "cuda"
    if device == "cuda":
        raise HatesiftError("The device is set to cuda, but torch finds no CUDA device.")
    return "cpu"


def load_engine(bundle: Bundle, device: Device, threads: int | None, cache_dir: Path) -> Engine:
    # Each engine imports a large library that the other does not need.
    if resolve_device(device) == "cuda":
        from hatesift_models.network.backbone import load_tuned
        from hatesift_models.network.torch_engine import TorchEngine

        return TorchEngine(load_tuned(bundle))
    from hatesift_models.network.cpu_engine import CpuEngine

    return CpuEngine(bundle, threads, cache_dir)


def _has_cuda() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")  # spares a machine without the driver the import of torch
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
