"""The file of `--everyday`: ordinary posts of a feed, without labels."""

from hatesift_files.rows import InputFile
from hatesift_models.errors import HatesiftError
from hatesift_offline.data.labelled import read_texts
from hatesift_offline.evaluation import LEAST_EVERYDAY_POSTS


def read_everyday(file: InputFile) -> list[str]:
    """In a smaller file, the one worst post would set the threshold."""
    texts = read_texts(file)
    if len(texts) < LEAST_EVERYDAY_POSTS:
        raise HatesiftError(f"--everyday needs {LEAST_EVERYDAY_POSTS} posts or more, and {file.name} has {len(texts)}.")
    return texts
