"""The optimisation loop that the trunk and the members share. It resumes where it was interrupted."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hatesift_models.arrays import Array
from hatesift_models.progress import progress
from hatesift_offline.recipe import Tuning

_WARM_UP = 0.06
_CHECKPOINT_SECONDS = 120


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it: products are then about four times as fast."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def descend(
    parameters: Sequence[Tensor],
    batch_loss: Callable[[int, Array], Tensor],
    examples: int,
    tuning: Tuning,
    seed: int,
    checkpoint: Path,
    validation_loss: Callable[[], float] | None = None,
) -> None:
    """AdamW with a linear rise and fall. `batch_loss` takes the epoch and the examples' indices.

    With a `validation_loss`, the parameters end as they were after the best epoch.
    """
    optimiser = torch.optim.AdamW([p.requires_grad_() for p in parameters], weight_decay=0.01, fused=True)
    per_epoch = math.ceil(examples / tuning.batch_size)
    steps = tuning.epochs * per_epoch
    state: dict[str, Any] = {"step": 0, "best": parameters, "best_loss": math.inf}
    if checkpoint.exists():
        state |= torch.load(checkpoint, weights_only=True)
        _assign(parameters, state.pop("parameters"))
        if state["step"] < steps:
            optimiser.load_state_dict(state.pop("optimiser"))

    generator = np.random.default_rng(seed)
    orders = [np.array_split(generator.permutation(examples), per_epoch) for _ in range(tuning.epochs)]
    first = state["step"]
    bar = progress(
        range(first, steps), f"Tuning {checkpoint.stem}", initial=first, total=steps, unit="step", leave=False
    )
    saved_at = time.monotonic()
    recent = math.nan
    for step in bar:
        epoch, batch = divmod(step, per_epoch)
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = tuning.learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        torch.manual_seed(seed * steps + step)  # a resumed run then drops the same units and skips the same posts
        loss = batch_loss(epoch, orders[epoch][batch])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        recent = loss.item() if math.isnan(recent) else 0.98 * recent + 0.02 * loss.item()
        bar.set_postfix(loss=f"{recent:.3f}", refresh=False)
        if validation_loss and batch + 1 == per_epoch:
            latest = validation_loss()
            if latest < state["best_loss"]:
                state |= {"best": [parameter.detach().clone() for parameter in parameters], "best_loss": latest}
        if step + 1 == steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            unfinished = {"optimiser": optimiser.state_dict()} if step + 1 < steps else {}
            torch.save(
                state | unfinished | {"step": step + 1, "parameters": parameters}, checkpoint.with_suffix(".partial")
            )
            checkpoint.with_suffix(".partial").replace(checkpoint)
            saved_at = time.monotonic()
    if math.isfinite(state["best_loss"]):
        _assign(parameters, state["best"])


def _assign(parameters: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    for parameter, value in zip(parameters, values, strict=True):
        parameter.data.copy_(value)
