"""The served path against plain `transformers` in fp32: python -m benchmarks.agreement POSTS"""

import argparse
import random
from pathlib import Path

import numpy as np

from hatesift_files.rows import InputFile
from hatesift_models.registry import Registry
from hatesift_models.scorer import Scorer
from hatesift_stream.events.posts import Post
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.settings import Settings
from hatesift_stream.sources.reader import Reader
from tests.models.reference import PlainEngine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--sample", type=int, default=1000)
    arguments, settings = parser.parse_args(), Settings.load()
    texts = [item.text for item in Reader().file(InputFile(arguments.posts)) if isinstance(item, Post)]
    texts = random.Random(0).sample(texts, min(arguments.sample, len(texts)))
    bundle, served = Registry(settings.registry_url, settings.cache_dir).find(settings.model), load_scorer(settings)

    together, alone = served.score(texts), [served.score([text])[0] for text in texts]
    plain = Scorer(bundle, PlainEngine.of(bundle)).score(texts)
    print(f"{len(texts):,} posts on {served.engine.name}")
    for name, others in (("plain transformers", plain), ("each post alone", alone)):
        pairs = list(zip(together, others, strict=True))
        moves = [abs(a.scores["hate"] - b.scores["hate"]) for a, b in pairs if a.scores and b.scores]
        same = np.mean([a.label == b.label for a, b in pairs])
        print(f"Against {name}: {same:.2%} of labels agree.", end=" ")
        print(f"The score of hate moves {np.mean(moves):.6f} on average and {max(moves):.6f} at most.")


if __name__ == "__main__":
    main()
