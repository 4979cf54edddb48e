"""The optimisation loop that the trunk and the members share. It resumes where it was interrupted."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hatesift_models.network.weights import Array
from hatesift_models.progress import progress
from hatesift_offline.recipe import Tuning

_WARM_UP = 0.06
_CHECKPOINT_SECONDS = 120


def partial_label_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Minus the log of the probability on the allowed classes: [posts, members, labels] to [posts, members]."""
    return logits.logsumexp(-1) - logits.masked_fill(~allowed[:, None], -torch.inf).logsumexp(-1)


def descend(
    parameters: Sequence[Tensor],
    batch_loss: Callable[[int, Array], Tensor],
    examples: int,
    tuning: Tuning,
    seed: int,
    checkpoint: Path,
) -> None:
    """AdamW with a linear rise and fall. `batch_loss` takes the epoch and the examples' indices."""
    optimiser = torch.optim.AdamW([p.requires_grad_() for p in parameters], weight_decay=0.01, fused=True)
    per_epoch = math.ceil(examples / tuning.batch_size)
    steps, first = tuning.epochs * per_epoch, 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        first = saved["step"]
        optimiser.load_state_dict(saved["optimiser"])
        for parameter, value in zip(parameters, saved["parameters"], strict=True):
            parameter.data.copy_(value)

    generator = np.random.default_rng(seed)
    orders = [np.array_split(generator.permutation(examples), per_epoch) for _ in range(tuning.epochs)]
    bar = progress(range(first, steps), f"Tuning the {checkpoint.stem}", initial=first, total=steps, unit="step")
    saved_at, recent = time.monotonic(), math.nan
    for step in bar:
        epoch, batch = divmod(step, per_epoch)
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = tuning.learning_rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        loss = batch_loss(epoch, orders[epoch][batch])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        recent = loss.item() if math.isnan(recent) else 0.98 * recent + 0.02 * loss.item()
        bar.set_postfix(loss=f"{recent:.3f}", refresh=False)
        if step + 1 == steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            partial = checkpoint.with_suffix(".partial")
            torch.save({"step": step + 1, "optimiser": optimiser.state_dict(), "parameters": parameters}, partial)
            partial.replace(checkpoint)
            saved_at = time.monotonic()
