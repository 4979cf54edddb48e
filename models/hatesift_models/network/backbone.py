"""A pretrained BERT-family encoder, from the hub or a folder."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer

from hatesift_models.arrays import Weights
from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_models.network.checkpoint import Checkpoint, read_checkpoint
from hatesift_models.network.mapped import map_arrays
from hatesift_models.network.weights import Architecture, from_deltas

PARTS = ("query", "key", "value", "out", "attention_norm", "up", "down", "output_norm")
_BERT = (
    "encoder.layer",
    (
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
        "attention.output.LayerNorm",
        "intermediate.dense",
        "output.dense",
        "output.LayerNorm",
    ),
)
_DISTILBERT = (
    "transformer.layer",
    (
        "attention.q_lin",
        "attention.k_lin",
        "attention.v_lin",
        "attention.out_lin",
        "sa_layer_norm",
        "ffn.lin1",
        "ffn.lin2",
        "output_layer_norm",
    ),
)
LAYOUTS = {"bert": _BERT, "roberta": _BERT, "xlm-roberta": _BERT, "distilbert": _DISTILBERT}
_NORM_EPSILON = 1e-12  # It is the default of all these families, and DistilBERT has no setting for it.


@dataclass(frozen=True)
class Backbone:
    revision: str | None
    architecture: Architecture
    weights: Weights
    tokenizer_json: str

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """It is parsed only when it is needed, since a multilingual one takes 300 MB."""
        return Tokenizer.from_str(self.tokenizer_json)

    @property
    def checksum(self) -> str:
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(np.ascontiguousarray(self.weights[name]).data)
        return digest.hexdigest()

    def to_arrays(self) -> Weights:
        texts = {"architecture": self.architecture.model_dump_json(), "tokenizer": self.tokenizer.to_str()}
        return self.weights | {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}

    @classmethod
    def of(cls, bundle: Bundle) -> "Backbone":
        """An exported bundle holds its backbone. Any other names it."""
        reference = bundle.manifest.backbone
        if bundle.has("backbone"):
            weights = map_arrays(bundle.parts["backbone"])
            architecture = Architecture.model_validate_json(weights.pop("architecture").tobytes())
            tokenizer_json = weights.pop("tokenizer").tobytes().decode()
            backbone = cls(reference.revision, architecture, weights, tokenizer_json)
        else:
            backbone = load_backbone(reference.name, reference.revision)
        if backbone.checksum != reference.checksum:
            raise HatesiftError(f"The backbone {reference.name} has changed since {bundle.folder} was trained on it.")
        return backbone


@dataclass(frozen=True)
class Tuned:
    """Each branch is a whole network, and all agree in their first `shared_layers`.

    Members that own only the last layer lie stacked in one branch. Otherwise each has a branch of its own.
    """

    backbone: Backbone
    shared_layers: int
    branches: list[Weights]

    @property
    def architecture(self) -> Architecture:
        return self.backbone.architecture

    @property
    def tokenizer(self) -> Tokenizer:
        return self.backbone.tokenizer


def load_backbone(name: str, revision: str | None = None) -> Backbone:
    checkpoint = read_checkpoint(name, revision)
    config = checkpoint.config
    activation = config.get("hidden_act", config.get("activation", "gelu"))
    if config.get("model_type") not in LAYOUTS or activation != "gelu":
        raise HatesiftError(f"The backbone {name} must use GELU and be one of: {', '.join(LAYOUTS)}.")
    try:
        architecture = _architecture(checkpoint)
        weights = _embeddings(checkpoint) | _layers(checkpoint, architecture.trunk_layers)
    except KeyError as error:
        raise HatesiftError(f"The backbone {name} is not a whole encoder: it has no {error.args[0]}.") from error
    return Backbone(checkpoint.revision, architecture, weights, checkpoint.tokenizer_json)


def load_tuned(bundle: Bundle) -> Tuned:
    """The bundle's backbone, with its deltas merged in."""
    manifest = bundle.manifest
    backbone = Backbone.of(bundle)
    trunk = bundle.arrays("trunk")
    members = len(manifest.aspects)
    if manifest.shared_layers == backbone.architecture.trunk_layers:
        branches = [from_deltas(trunk | bundle.arrays("members"), backbone.weights, members)]
    else:
        branches = [from_deltas(trunk | bundle.arrays(f"member{n}"), backbone.weights, 1) for n in range(members)]
    return Tuned(backbone, manifest.shared_layers, branches)


def _architecture(checkpoint: Checkpoint) -> Architecture:
    config = checkpoint.config
    if config["model_type"] == "distilbert":
        return Architecture(trunk_layers=config["n_layers"] - 1, heads=config["n_heads"], norm_epsilon=_NORM_EPSILON)
    return Architecture(
        trunk_layers=config["num_hidden_layers"] - 1,
        heads=config["num_attention_heads"],
        norm_epsilon=config.get("layer_norm_eps", _NORM_EPSILON),
    )


def _embeddings(checkpoint: Checkpoint) -> Weights:
    tensors = checkpoint.tensors
    positions = tensors["embeddings.position_embeddings.weight"]
    if "roberta" in checkpoint.config["model_type"]:
        # RoBERTa counts positions from the one after its padding token.
        positions = positions[checkpoint.config.get("pad_token_id", 1) + 1 :]
    segments = tensors.get("embeddings.token_type_embeddings.weight")
    if segments is not None:
        # A post is always the first segment, so that embedding is added once and for all.
        positions = positions + segments[0]
    return {
        "embeddings.words": tensors["embeddings.word_embeddings.weight"],
        "embeddings.positions": positions,
        "embeddings.norm.weight": tensors["embeddings.LayerNorm.weight"],
        "embeddings.norm.bias": tensors["embeddings.LayerNorm.bias"],
    }


def _layers(checkpoint: Checkpoint, trunk_layers: int) -> Weights:
    stack, sources = LAYOUTS[checkpoint.config["model_type"]]
    weights = {}
    for kind in ("weight", "bias"):
        for depth in range(trunk_layers + 1):
            owner = "members" if depth == trunk_layers else f"layers.{depth}"
            for part, source in zip(PARTS, sources, strict=True):
                weights[f"{owner}.{part}.{kind}"] = checkpoint.tensors[f"{stack}.{depth}.{source}.{kind}"]
    return weights
