"""A pretrained BERT-family encoder, from the hub or a folder."""

import hashlib
from dataclasses import dataclass

import numpy as np
from tokenizers import Tokenizer

from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_models.network.weights import Architecture, Weights, from_deltas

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


@dataclass(frozen=True)
class Backbone:
    revision: str | None
    architecture: Architecture
    weights: Weights
    tokenizer: Tokenizer

    @property
    def checksum(self) -> str:
        digest = hashlib.sha256()
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return digest.hexdigest()

    def to_arrays(self) -> Weights:
        texts = {"architecture": self.architecture.model_dump_json(), "tokenizer": self.tokenizer.to_str()}
        return self.weights | {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}

    @classmethod
    def of(cls, bundle: Bundle) -> "Backbone":
        """An exported bundle holds its backbone. Any other names it."""
        reference = bundle.manifest.backbone
        if bundle.has("backbone"):
            weights = bundle.arrays("backbone")
            architecture, tokenizer = (weights.pop(name).tobytes().decode() for name in ("architecture", "tokenizer"))
            backbone = cls(
                reference.revision,
                Architecture.model_validate_json(architecture),
                weights,
                Tokenizer.from_str(tokenizer),
            )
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

    architecture: Architecture
    shared_layers: int
    branches: list[Weights]
    tokenizer: Tokenizer


def load_backbone(name: str, revision: str | None = None) -> Backbone:
    from hatesift_models import hub as transformers  # it takes seconds, which an exported bundle is spared

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.AutoModel.from_pretrained(name, revision=revision, dtype="float32")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, revision=revision)
    except (OSError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise HatesiftError(f"Cannot load the backbone {name} from a folder or huggingface.co: {cause}") from error
    config = model.config
    if config.model_type not in LAYOUTS or getattr(config, "hidden_act", "gelu") != "gelu":
        raise HatesiftError(f"The backbone {name} must use GELU and be one of: {', '.join(LAYOUTS)}.")

    state = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
    positions = state["embeddings.position_embeddings.weight"]
    if "roberta" in config.model_type:
        positions = positions[config.pad_token_id + 1 :]
    if (segments := state.get("embeddings.token_type_embeddings.weight")) is not None:
        positions = positions + segments[0]
    weights = {"embeddings.words": state["embeddings.word_embeddings.weight"], "embeddings.positions": positions}

    stack, sources = LAYOUTS[config.model_type]
    last = config.num_hidden_layers - 1
    for kind in ("weight", "bias"):
        weights[f"embeddings.norm.{kind}"] = state[f"embeddings.LayerNorm.{kind}"]
        for depth in range(last + 1):
            owner = "members" if depth == last else f"layers.{depth}"
            for part, source in zip(PARTS, sources, strict=True):
                weights[f"{owner}.{part}.{kind}"] = state[f"{stack}.{depth}.{source}.{kind}"]

    architecture = Architecture(
        trunk_layers=last, heads=config.num_attention_heads, norm_epsilon=model.embeddings.LayerNorm.eps
    )
    return Backbone(config._commit_hash, architecture, weights, tokenizer.backend_tokenizer)


def load_tuned(bundle: Bundle) -> Tuned:
    """The bundle's backbone, with its deltas merged in."""
    manifest, backbone = bundle.manifest, Backbone.of(bundle)
    trunk, members = bundle.arrays("trunk"), len(manifest.aspects)
    if manifest.shared_layers == backbone.architecture.trunk_layers:
        branches = [from_deltas(trunk | bundle.arrays("members"), backbone.weights, members)]
    else:
        branches = [from_deltas(trunk | bundle.arrays(f"member{n}"), backbone.weights, 1) for n in range(members)]
    return Tuned(backbone.architecture, manifest.shared_layers, branches, backbone.tokenizer)
