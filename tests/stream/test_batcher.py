import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.scorer import BATCHES_IN_FLIGHT, estimate_tokens
from hatesift_stream.scoring.batcher import Batcher


class Model:
    def __init__(self):
        self.batches, self.threads, self.go = [], set(), threading.Event()
        self.go.set()

    def __call__(self, texts):
        self.batches.append(texts)
        self.threads.add(threading.current_thread())
        self.go.wait(30)
        if "poison" in texts:
            raise RuntimeError("poisoned")
        return [text.upper() for text in texts]


async def test_callers_share_a_batch_as_soon_as_the_budget_is_full():
    model = Model()
    async with Batcher(model, budget=6, wait=3600).running() as batcher:
        answers = [await batcher.submit(texts) for texts in (["a"], ["b", "c"])]
        assert await asyncio.gather(*answers) == [["A"], ["B", "C"]]
    assert model.batches == [["a", "b", "c"]]
    assert threading.current_thread() not in model.threads


async def test_a_lone_post_goes_at_the_deadline():
    async with Batcher(Model(), budget=1000, wait=0.01).running() as batcher:
        assert await (await batcher.submit(["a"])) == ["A"]


async def test_a_full_batcher_makes_callers_wait():
    model = Model()
    model.go.clear()
    async with Batcher(model, budget=2, wait=0).running() as batcher:
        for _ in range(BATCHES_IN_FLIGHT + 1):
            await batcher.submit(["a"])
        late = asyncio.create_task(batcher.submit(["b"]))
        assert not (await asyncio.wait([late], timeout=0.2))[0]
        model.go.set()
        assert await (await late) == ["B"]


async def test_callers_who_do_not_wait_cannot_keep_out_those_who_do():
    model = Model()
    model.go.clear()
    async with Batcher(model, budget=2, wait=0).running() as batcher:
        crowd = asyncio.create_task(batcher.score(["a"] * 20))
        await asyncio.sleep(0.05)
        answer = await asyncio.wait_for(batcher.submit(["b"]), 5)
        model.go.set()
        assert (await answer, await crowd) == (["B"], ["A"] * 20)


async def test_a_failure_reaches_every_caller_in_the_batch_and_no_later_one():
    async with Batcher(Model(), budget=5, wait=3600).running() as batcher:
        for answer in [await batcher.submit(["a"]), await batcher.submit(["poison"])]:
            with pytest.raises(RuntimeError, match="poisoned"):
                await answer
        assert await (await batcher.submit(["a longer text"])) == ["A LONGER TEXT"]


@given(st.lists(st.lists(st.text("abc", max_size=40), max_size=8), max_size=8), st.integers(1, 40))
def test_everyone_gets_their_own_answers_and_batches_keep_the_budget(requests, budget):
    model = Model()

    async def run():
        async with Batcher(model, budget, wait=0.001).running() as batcher:
            return await asyncio.gather(*await asyncio.gather(*map(batcher.submit, requests)))

    assert asyncio.run(run()) == [[text.upper() for text in texts] for texts in requests]
    assert all(len(batch) == 1 or sum(map(estimate_tokens, batch)) <= budget for batch in model.batches)
