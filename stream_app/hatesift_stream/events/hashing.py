"""The hash behind event ids and the stores' keys."""

import hashlib

import orjson


def stable_hash(*parts: object) -> str:
    """Users have stored its results, so it must be the same in every release."""
    return hashlib.blake2b(orjson.dumps(parts), digest_size=16).hexdigest()
