"""What the scorer needs from the hardware, and the choice of it."""

import ctypes
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

from tokenizers import Tokenizer

from hatesift_files.extras import has_extra, how_to_install
from hatesift_models.arrays import Array, Network
from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError

Device = Literal["auto", "cpu", "cuda"]

log = logging.getLogger(__name__)


class Engine(Protocol):
    name: str
    tokenizer: Tokenizer
    is_coarse: bool  # whether `exact` gives better scores
    batch_tokens: int  # a batch that keeps the hardware busy without holding posts for long
    screen: Network | None

    def place(self, array: Array) -> Array:
        """The array where this engine leaves its sentence vectors: on CUDA, as a tensor on the card."""

    def __call__(self, windows: Sequence[Sequence[int]], exact: bool = False) -> tuple[Array, Array]:
        """Token ids, sorted by length, to logits [windows, members, outputs] and sentence vectors."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    if device == "cpu":
        return "cpu"
    if not _has_card():
        if device == "cuda":
            raise HatesiftError("The device is set to cuda, but the driver finds no CUDA device.")
        return "cpu"
    obstacle = why_gpu_is_unused()
    if obstacle is None:
        return "cuda"
    if device == "cuda":
        raise HatesiftError(f"The device is set to cuda, but {obstacle}.")
    log.warning("Using the CPU and not the GPU, since %s.", obstacle)
    return "cpu"


def why_gpu_is_unused() -> str | None:
    """A clause that says what keeps this machine's GPU from being used. None if nothing does, or if there is no GPU."""
    if not _has_card():
        return None
    if not has_extra("cuda"):
        return f"the cuda extra is not installed: {how_to_install('cuda')}"
    import torch

    if not torch.cuda.is_available():
        return f"torch {torch.__version__} is built for the CPU alone, or for a newer driver"
    return _misfit()


def visible_cards() -> list[str]:
    """Each card as CUDA_VISIBLE_DEVICES would name it."""
    if not _has_card() or why_gpu_is_unused():
        return []
    import torch

    count = torch.cuda.device_count()
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in named.split(",")][:count] if named else [str(n) for n in range(count)]


def load_engine(bundle: Bundle, device: Device, threads: int | None, cache_dir: Path) -> Engine:
    # Each engine imports a large library that the other does not need.
    if resolve_device(device) == "cuda":
        from hatesift_models.network.backbone import load_tuned
        from hatesift_models.network.torch_engine import TorchEngine

        return TorchEngine(load_tuned(bundle))
    from hatesift_models.network.cpu_engine import CpuEngine

    return CpuEngine(bundle, threads or usable_cores(), cache_dir)


def _has_card() -> bool:
    """The driver is asked directly, since torch takes seconds to import and may not be installed."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return not failed and count.value > 0


def _misfit() -> str | None:
    """Why this build of torch cannot run on the card, if it cannot. `is_available` does not look at that."""
    import torch

    card = torch.cuda.get_device_capability()
    built_for = torch.cuda.get_arch_list()
    if not built_for or any(_runs_on(architecture, card) for architecture in built_for):
        return None
    return (
        f"this build of torch has no code for the {torch.cuda.get_device_name()}, which is sm_{card[0]}{card[1]} "
        f"(it has {', '.join(built_for)})"
    )


def _runs_on(architecture: str, card: tuple[int, int]) -> bool:
    """By CUDA's rules. Machine code, `sm_`, runs on the later cards of its generation, and PTX on all later ones.

    The ending `a` limits code to that very card, and `f` to its generation.
    """
    parts = re.fullmatch(r"(sm|compute)_(\d+)(\d)([af]?)", architecture)
    if parts is None:
        return False
    kind, major, minor, ending = parts.groups()
    oldest = (int(major), int(minor))
    if ending == "a":
        return card == oldest
    if kind == "sm" or ending == "f":
        return card >= oldest and card[0] == oldest[0]
    return card >= oldest
