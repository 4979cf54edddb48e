"""What the data says about each post, and the loss of a head that says otherwise. The unknown costs nothing."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hatesift_models.arrays import Array
from hatesift_models.labels import ABUSE, ATTRIBUTES, HATE, LABELS, NORMAL, OFFENSIVE
from hatesift_offline.data.examples import ALLOWED, Example

_ATTRIBUTE_WEIGHT = 0.4  # of each, next to the label's 1
_LEAST_EXAMPLES = 10


def learnable_attributes(examples: Iterable[Example]) -> list[str]:
    """Those with enough examples for and against."""
    values = attribute_table(examples, ATTRIBUTES)
    enough = np.minimum((values >= 0.5).sum(0), (values < 0.5).sum(0)) >= _LEAST_EXAMPLES
    return [name for name, is_learnable in zip(ATTRIBUTES, enough, strict=True) if is_learnable]


def attribute_table(examples: Iterable[Example], attributes: Sequence[str]) -> Array:
    """[posts, attributes], with NaN for what is unknown."""
    rows = [[example.attributes.get(name, np.nan) for name in attributes] for example in examples]
    return np.array(rows, np.float32).reshape(len(rows), len(attributes))


def balancing_weights(examples: Sequence[Example]) -> Array:
    """With these, every label counts as much in total as every other."""
    _, kinds, counts = np.unique([example.label for example in examples], return_inverse=True, return_counts=True)
    return np.asarray(len(examples) / (len(counts) * counts[kinds]), np.float32)


class Answers:
    """A head's outputs are the three labels, followed by the `attributes`.

    `biases` are added to each post's log-odds of hate before it is judged, as the fusion will add them when it serves.
    """

    def __init__(
        self, examples: Sequence[Example], attributes: Sequence[str], balanced: bool = False, biases: Array | float = 0
    ) -> None:
        self._biases = np.zeros((len(examples), len(LABELS)), np.float32)
        self._biases[:, HATE] = biases
        self._allowed = np.array([ALLOWED[example.label] for example in examples])
        self._offensive = np.array(list(map(_chance_of_offensive, examples)), np.float32)
        self._attributes = attribute_table(examples, attributes)
        self._weights = balancing_weights(examples) if balanced else np.ones(len(examples), np.float32)

    def loss(self, logits: Tensor, posts: Array) -> Tensor:
        """One number for each of the `posts`, whose logits are [posts, outputs]."""
        return self.unweighted_loss(logits, posts) * torch.tensor(self._weights[posts], device=logits.device)

    def unweighted_loss(self, logits: Tensor, posts: Array) -> Tensor:
        def of_posts(table: Array) -> Tensor:
            return torch.tensor(table[posts], device=logits.device)

        labels = logits[:, : len(LABELS)] + of_posts(self._biases)
        attributes = logits[:, len(LABELS) :]
        # Minus the log of the probability on the classes that the label allows.
        loss = labels.logsumexp(-1) - labels.masked_fill(~of_posts(self._allowed), -torch.inf).logsumexp(-1)
        loss = loss + _masked_loss(labels[:, OFFENSIVE] - labels[:, NORMAL], of_posts(self._offensive))
        return loss + _ATTRIBUTE_WEIGHT * _masked_loss(attributes, of_posts(self._attributes)).sum(-1)


def _chance_of_offensive(example: Example) -> float:
    """Where the label leaves offensive or normal open, the attributes decide. Swearing at nobody counts half."""
    abuse = [example.attributes[name] for name in ABUSE if name in example.attributes]
    toxicity = example.attributes.get("toxicity", max(abuse, default=None))
    if toxicity is None or example.label not in ("not_hate", "unknown"):
        return np.nan
    return (toxicity + max(abuse)) / 2 if len(abuse) == len(ABUSE) else toxicity


def _masked_loss(logits: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth.nan_to_num(), reduction="none") * ~truth.isnan()
