import asyncio
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.scorer import BATCHES_IN_FLIGHT, estimate_tokens
from hatesift_stream.scoring.batcher import Batcher, OverloadedError

COSTLY = "a" * 100_000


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


async def until_started(model, batches):
    async with asyncio.timeout(30):
        while len(model.batches) < batches:
            await asyncio.sleep(0.01)


async def test_a_costly_text_holds_up_neither_ordinary_ones_nor_the_next_costly_one():
    release = threading.Event()

    def model(texts):
        if COSTLY in texts:
            release.wait(30)
        return list(map(len, texts))

    async with Batcher(model, budget=4096, wait=0).running() as batcher:
        costly = asyncio.create_task(batcher.score([COSTLY, "a"]))
        for texts in (["ab"], ["a" * 5000], ["abc"] * 5000):
            assert await batcher.score(texts) == await (await batcher.submit(texts)) == list(map(len, texts))
        assert not costly.done()
        release.set()
        assert await costly == [100_000, 1]


async def test_a_costly_text_gets_time_in_proportion_before_it_counts_as_stuck():
    model = Model()
    model.go.clear()
    async with Batcher(model, budget=25, wait=0).running() as batcher:
        answer = await batcher.submit([COSTLY])
        await until_started(model, 1)
        await asyncio.sleep(0.2)
        assert 0 < batcher.stuck_seconds < 0.1
        assert batcher.idle_seconds == 0
        model.go.set()
        await answer


async def test_a_request_counts_towards_the_limit_that_admits_it():
    model = Model()
    model.go.clear()
    async with Batcher(model, budget=20, wait=0).running() as batcher:
        first = asyncio.create_task(batcher.score(["a"] * 100))  # ten batches
        await until_started(model, 1)
        with pytest.raises(OverloadedError):
            await asyncio.wait_for(batcher.score(["b"] * 4800), 5)
        model.go.set()
        await first
        assert await batcher.score(["b"] * 4800) == ["B"] * 4800


async def test_callers_take_turns_with_a_large_request():
    model = Model()
    model.go.clear()
    async with Batcher(model, budget=20, wait=0).running() as batcher:
        large = asyncio.create_task(batcher.score(["a"] * 4800))
        await until_started(model, BATCHES_IN_FLIGHT)
        small = asyncio.create_task(batcher.score(["b"]))
        streamed = await batcher.submit(["c"])
        await asyncio.sleep(0)
        model.go.set()
        await asyncio.gather(large, small, streamed)
    assert {"b", "c"} <= {text for batch in model.batches[: 3 * BATCHES_IN_FLIGHT] for text in batch}


async def test_what_a_cancelled_caller_left_waiting_is_not_scored():
    model = Model()
    model.go.clear()
    async with Batcher(model, budget=20, wait=0).running() as batcher:
        abandoned = asyncio.create_task(batcher.score(["a"] * 4800 + [COSTLY] * 10))
        await until_started(model, 4)
        abandoned.cancel()
        await asyncio.wait([abandoned])
        model.go.set()
        assert await batcher.score(["b"] * 4800) == ["B"] * 4800
    assert sum("b" not in batch for batch in model.batches) == 4


TEXTS = st.text("abc", max_size=40) | st.sampled_from([COSTLY, "b" * 3000])


@given(st.lists(st.lists(TEXTS, max_size=8), max_size=8), st.integers(1, 40))
def test_everyone_gets_their_own_answers_and_batches_keep_the_budget(requests, budget):
    model = Model()

    async def run():
        async with Batcher(model, budget, wait=0.001).running() as batcher:
            return await asyncio.gather(*await asyncio.gather(*map(batcher.submit, requests)))

    assert asyncio.run(run()) == [[text.upper() for text in texts] for texts in requests]
    assert all(len(batch) == 1 or sum(map(estimate_tokens, batch)) <= budget for batch in model.batches)
