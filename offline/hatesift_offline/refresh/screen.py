"""A screen for a refreshed model. The old one would settle the new kinds of hate before the model saw them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from hatesift_models.bundle import Bundle
from hatesift_models.scorer import Scorer
from hatesift_offline.data.carried import Carried
from hatesift_offline.data.examples import Example, bucket
from hatesift_offline.recipe import Recipe
from hatesift_offline.training.screen.fitting import refit_screen

_HELD_OUT = 4  # one label in so many shows whether the screen also passes on the posts that are only like the labels

log = logging.getLogger(__name__)


def with_screen(
    candidate: Bundle, teacher: Scorer, parent: Bundle, posts: Sequence[Example], old: Carried, work: Path
) -> Bundle:
    """Every refresh starts from the screen that training made, so that none inherits an earlier one's caution."""
    if not parent.has("screen"):
        return candidate
    log.info("Teaching the screen")
    first = parent.arrays("first_screen" if parent.has("first_screen") else "screen")
    learnt = [post for post in posts if bucket(post.text, _HELD_OUT)]
    texts = [example.text for example in (*learnt, *old.replay)]
    tuning = Recipe.of(parent.manifest.recipe).screen
    screen = refit_screen(first, teacher, texts, [*posts, *old.calibration], tuning, work)
    return Bundle.write(work, candidate.manifest, {**candidate.parts, "screen": screen, "first_screen": first})
