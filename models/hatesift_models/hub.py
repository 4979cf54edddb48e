"""The loaders of transformers, changed to ask the hub only for what is not in the cache.

Its own ask at every load, also for a pinned revision that was downloaded long ago.
"""

from contextlib import suppress
from typing import Any

import transformers

logging = transformers.logging


class AutoModel:
    @staticmethod
    def from_pretrained(name: str, **options: Any) -> Any:
        with suppress(OSError):
            return transformers.AutoModel.from_pretrained(name, local_files_only=True, **options)
        return transformers.AutoModel.from_pretrained(name, **options)


class AutoTokenizer:
    @staticmethod
    def from_pretrained(name: str, **options: Any) -> Any:
        with suppress(OSError, ValueError, TypeError):  # each kind of tokenizer misses its files in its own way
            cached = transformers.AutoTokenizer.from_pretrained(name, local_files_only=True, **options)
            # With only the model in the cache, some raise nothing and come back without a vocabulary.
            if len(cached) > 2 * len(cached.all_special_tokens):
                return cached
        return transformers.AutoTokenizer.from_pretrained(name, **options)
