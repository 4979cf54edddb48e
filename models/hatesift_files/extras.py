"""The extras of pyproject.toml, and what to tell a user who lacks one. Nothing is imported to find that out."""

from importlib.util import find_spec

from hatesift_files.errors import HatesiftError

MODULES = {
    "parquet": ["pyarrow"],
    "evaluate": ["matplotlib", "scipy", "sklearn"],
    "train": ["gensim", "matplotlib", "scipy", "sklearn", "torch", "transformers", "xgboost"],
    "research": ["imblearn", "sentence_transformers", "umap", "xgboost"],
    "cuda": ["torch"],
    "schemas": ["fastavro", "httpx2"],
    "s3": ["s3fs"],
    "msk": ["aws_msk_iam_sasl_signer"],
}


def has_extra(extra: str) -> bool:
    return all(find_spec(module) for module in MODULES[extra])


def how_to_install(extra: str) -> str:
    return f"run pip install '.[{extra}]' in Hatesift's folder"


def lacking_extra(extra: str, subject: str) -> str | None:
    """A sentence that starts with the subject, such as "A refresh", if the extra is not installed."""
    return None if has_extra(extra) else f"{subject} needs the {extra} extra: {how_to_install(extra)}."


def require_extra(extra: str, subject: str) -> None:
    lack = lacking_extra(extra, subject)
    if lack:
        raise HatesiftError(lack)
