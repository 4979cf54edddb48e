"""What can be checked of the CUDA path with no card."""

import gc
import weakref
from contextlib import contextmanager
from itertools import cycle
from types import SimpleNamespace

import pytest
import torch
from torch.nn.attention import SDPBackend, varlen

from benchmarks.gpu import _network_rate
from hatesift_files import extras
from hatesift_models.errors import HatesiftError
from hatesift_models.network import engine as engines
from hatesift_models.network import layouts
from hatesift_models.network.backbone import load_tuned
from hatesift_models.network.torch_engine import TorchEngine
from hatesift_models.scorer import Scorer
from hatesift_stream.runtime import processes
from hatesift_stream.scoring.service import score_around_poison
from hatesift_stream.settings import Settings
from tests import tiny
from tests.children import note_card

WHEEL = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def torch_scorer(scorer):
    return lambda: Scorer(scorer.bundle, TorchEngine(load_tuned(scorer.bundle), "cpu", torch.float32))


@pytest.fixture
def install(monkeypatch):
    def cards(capability, built_for=WHEEL, count=1):
        monkeypatch.setattr(engines, "_has_card", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Some Card")
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built_for)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)

    return cards


@pytest.mark.skipif(not hasattr(varlen, "_select_backend"), reason="this torch has no choice of backend")
def test_torch_chooses_flash_attention_even_where_cudnn_would_do(monkeypatch):
    monkeypatch.setattr(varlen, "_cudnn_rejection_reasons", lambda *_: [])
    query = torch.zeros(4, 2, 8)
    bounds = torch.tensor([0, 4])
    assert varlen._select_backend(query, query, query, bounds, bounds, 4, [-1, -1]) == SDPBackend.FLASH_ATTENTION.value


@pytest.mark.parametrize(
    ("capability", "width", "is_used"),
    [((8, 0), 32, True), ((9, 0), 26, False), ((9, 0), 264, False), ((7, 5), 32, False)],
)
def test_flash_attention_gets_only_what_it_takes(install, capability, width, is_used):
    install(capability)
    query = SimpleNamespace(is_cuda=True, device="cuda", shape=(9, 12, width), element_size=lambda: 2)
    assert layouts.has_flash_attention(query) == is_used


@pytest.mark.parametrize(
    ("capability", "built_for", "device"),
    [
        ((6, 1), WHEEL, "cpu"),
        ((7, 0), WHEEL, "cpu"),
        ((7, 5), WHEEL, "cuda"),
        ((8, 9), WHEEL, "cuda"),
        ((10, 3), WHEEL, "cuda"),
        ((11, 0), WHEEL, "cpu"),
        ((13, 0), WHEEL, "cuda"),
        ((10, 3), ["sm_100a"], "cpu"),
        ((10, 3), ["sm_100f"], "cuda"),
    ],
)
def test_auto_takes_only_a_card_that_torch_has_code_for(install, caplog, capability, built_for, device):
    install(capability, built_for)
    assert engines.resolve_device("auto") == device
    assert ("no code for the Some Card" in caplog.text) == (device == "cpu")


def test_cuda_by_name_on_such_a_card_is_an_error(install):
    install((6, 1))
    with pytest.raises(HatesiftError, match=r"which is sm_61 \(it has sm_75"):
        engines.resolve_device("cuda")


def test_a_card_without_the_extra_is_named_and_the_cpu_serves(install, monkeypatch, caplog):
    install((9, 0))
    monkeypatch.setitem(extras.MODULES, "cuda", ["not_installed"])
    assert engines.resolve_device("auto") == "cpu"
    assert "pip install '.[cuda]'" in caplog.text
    assert engines.visible_cards() == []
    with pytest.raises(HatesiftError, match=r"pip install '\.\[cuda\]'"):
        engines.resolve_device("cuda")


def test_a_card_that_torch_cannot_see_is_named(install, monkeypatch):
    install((9, 0))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "built for the CPU alone" in engines.why_gpu_is_unused()


def test_a_replaced_model_is_freed_without_the_collector(torch_scorer):
    old = torch_scorer()
    assert old.is_sound()
    on_the_card = [old.engine.network, old.engine._buckets.fitting([[1]]), old.full_model.stack.base, old._sketcher]
    references = list(map(weakref.ref, on_the_card))
    gc.disable()
    try:
        del old, on_the_card
        assert [reference() for reference in references] == [None] * 4
    finally:
        gc.enable()


def test_a_broken_path_for_large_batches_is_found_and_not_halved_away(torch_scorer, monkeypatch):
    def broken(*_):
        raise RuntimeError("the kernel refuses")

    scorer = torch_scorer()
    monkeypatch.setattr(layouts.Layout, "attend", broken)
    assert scorer.score([tiny.KIND])[0].label == "normal"
    with pytest.raises(RuntimeError, match="refuses"):
        scorer.is_sound()
    with pytest.raises(RuntimeError, match="refuses"):
        score_around_poison(scorer, [f"{tiny.KIND} {n}" for n in range(200)])


def test_a_batch_that_works_only_in_halves_is_logged(torch_scorer, caplog):
    scorer = torch_scorer()
    score = scorer.score

    def one_at_a_time(texts):
        (text,) = texts
        return score([text])

    scorer.score = one_at_a_time
    assert [each.label for each in score_around_poison(scorer, [tiny.KIND, tiny.HATEFUL])] == ["normal", "hate"]
    assert "Scoring 2 texts at once raised ValueError" in caplog.text


def test_calls_take_the_streams_in_turn_and_leave_them(torch_scorer, monkeypatch):
    steps = []

    @contextmanager
    def on(stream):
        steps.append(stream)
        yield
        steps.append("back")

    engine = torch_scorer().engine
    engine._streams = cycle(["first", "second"])
    monkeypatch.setattr(torch.cuda, "stream", on)
    for exact in (False, True, False):
        engine([[2, 5, 3]], exact)
    assert steps == ["first", "back", "second", "back", "first", "back"]


def test_workers_get_the_cards_in_turn(install, monkeypatch, tmp_path):
    install((9, 0), count=2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-aa, GPU-bb")
    monkeypatch.setattr(processes.signal, "signal", lambda *_: None)
    assert processes.run_workers(Settings.load(home=tmp_path, device="auto", processes=3), note_card)
    assert [path.read_text() for path in sorted(tmp_path.glob("*.card"))] == ["GPU-aa", "GPU-bb", "GPU-aa"]
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert engines.visible_cards() == ["0", "1"]


def test_the_benchmark_times_batches_of_many_shapes(torch_scorer):
    engine = torch_scorer().engine
    forward = engine.network.forward
    shapes = set()

    def noting(ids, layout):
        shapes.add(len(ids))
        return forward(ids, layout)

    engine.network.forward = noting
    assert _network_rate(engine, [[5] * length for length in range(2, 30)]) > 0
    assert len(shapes) > 20
