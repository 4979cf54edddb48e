"""A pretrained model as its publisher saved it, from a folder or from the hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors import SafetensorError

from hatesift_files.extras import require_extra
from hatesift_models.arrays import Weights
from hatesift_models.errors import HatesiftError
from hatesift_models.network.mapped import map_arrays

# A model that was saved with a head has its encoder under one of these.
_ENCODER_PREFIXES = ("bert.", "distilbert.", "roberta.")
_OLD_ENDINGS = {".gamma": ".weight", ".beta": ".bias"}


@dataclass(frozen=True)
class Checkpoint:
    revision: str | None  # The hub's commit. A folder has none.
    config: dict[str, Any]
    tensors: Weights  # In fp32, and named as in an encoder that has no head.
    tokenizer_json: str


def read_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    """The hub is asked only about files that the cache knows nothing of."""
    try:
        return _read(name, revision)
    except (OSError, ValueError, SafetensorError, httpx.HTTPError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise HatesiftError(f"Cannot load the backbone {name} from a folder or huggingface.co: {cause}") from error


def _read(name: str, revision: str | None) -> Checkpoint:
    config = _find(name, revision, "config.json")
    if config is None:
        raise FileNotFoundError("It has no config.json.")
    # The cache keeps a file in a folder that is named for its commit, and the other files must be of the same one.
    commit = None if Path(name).is_dir() else config.parent.name
    tokenizer = _find(name, commit, "tokenizer.json")
    weights = _find(name, commit, "model.safetensors")
    if tokenizer is None or weights is None:
        return _convert(name, commit)
    tensors = {_plain_name(key): array.astype(np.float32, copy=False) for key, array in map_arrays(weights).items()}
    return Checkpoint(commit, orjson.loads(config.read_bytes()), tensors, tokenizer.read_text("utf-8"))


def _find(name: str, revision: str | None, file: str) -> Path | None:
    """None if the model has no such file."""
    if Path(name).is_dir():
        path = Path(name, file)
        return path if path.is_file() else None
    cached = try_to_load_from_cache(name, file, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    if cached is not None:  # The cache remembers that the hub has no such file.
        return None
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except RemoteEntryNotFoundError:
        return None


def _plain_name(key: str) -> str:
    for prefix in _ENCODER_PREFIXES:
        key = key.removeprefix(prefix)
    for old, new in _OLD_ENDINGS.items():
        if key.endswith(old):
            return key.removesuffix(old) + new
    return key


def _convert(name: str, commit: str | None) -> Checkpoint:
    """Only transformers reads the other forms, such as a pickle of the weights or a bare vocabulary."""
    require_extra("train", f"The backbone {name} lacks model.safetensors or tokenizer.json, so it")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    def load(is_cached: bool) -> Checkpoint:
        options = {"revision": commit, "local_files_only": is_cached}
        model = transformers.AutoModel.from_pretrained(name, dtype="float32", **options)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        # Some tokenizers raise nothing when their files are missing, and come back with special tokens alone.
        if len(tokenizer) <= 2 * len(tokenizer.all_special_tokens):
            raise FileNotFoundError("It has no vocabulary.")
        tensors = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
        return Checkpoint(commit, model.config.to_dict(), tensors, tokenizer.backend_tokenizer.to_str())

    try:
        return load(is_cached=True)
    except (OSError, ValueError, TypeError):  # Each kind of tokenizer misses its files in its own way.
        return load(is_cached=False)
