import asyncio
import gc
import shutil

import pytest

from hatesift_models.bundle import Bundle
from hatesift_models.registry import Registry
from hatesift_stream.scoring.loading import load_scorer
from hatesift_stream.scoring.service import ScoringService
from tests import tiny


@pytest.fixture
def own(settings, scorer, tmp_path):
    """Settings that follow a registry in which the tiny model is promoted."""
    own = settings.model_copy(update={"model": None, "registry": str(tmp_path / "registry")})
    registry(own).publish(scorer.bundle)
    registry(own).promote(scorer.manifest.version, None)
    return own


def registry(settings):
    return Registry(settings.registry_url, settings.cache_dir)


def promote_variant(settings, scorer, bias):
    """The same weights, with scores that are easy to tell apart."""
    fusion = scorer.manifest.fusion.model_copy(update={"bias": bias})
    manifest = scorer.manifest.model_copy(update={"fusion": fusion})
    bundle = Bundle.write(settings.home / "variants", manifest, scorer.bundle.parts)
    registry(settings).publish(bundle)
    registry(settings).promote(bundle.manifest.version, scorer.manifest.version)
    return bundle.manifest.version


async def test_a_promotion_is_swapped_in_between_batches_with_no_stale_cache_and_can_be_rolled_back(own, scorer):
    async with ScoringService(own, load_scorer(own, cached=True)).running() as service:

        async def labels_until(version):
            seen = []
            while not seen or seen[-1][0] != version:
                (score,) = await service.batcher.score([tiny.KIND])
                seen.append((score.manifest.version, score.label))
                await asyncio.sleep(0.02)
            return set(seen)

        old, new = scorer.manifest.version, promote_variant(own, scorer, bias=50)
        assert await labels_until(new) == {(old, "normal"), (new, "hate")}
        registry(own).rollback()
        assert (old, "normal") in await labels_until(old)


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"x"), lambda path: shutil.rmtree(path.parent)])
async def test_a_corrupt_bundle_is_refused_and_the_old_one_serves_on(own, scorer, damage, tmp_path, caplog):
    service = ScoringService(own, load_scorer(own))
    damage(tmp_path / "registry" / promote_variant(own, scorer, bias=40) / "stack.safetensors")
    for _ in range(2):
        await service.follow_promotion()
    assert service.scorer.manifest.version == scorer.manifest.version
    assert caplog.text.count("serves on") == 1


async def test_a_stopped_service_leaves_nothing_hidden_from_the_collector(own):
    async with ScoringService(own, load_scorer(own)).running():
        assert gc.get_freeze_count() > 0
    assert gc.get_freeze_count() == 0
