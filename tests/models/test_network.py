"""The fast paths against plain `transformers`, for every family of backbone."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hatesift_models.network import layouts, torch_engine
from hatesift_models.network.backbone import Tuned, load_backbone
from hatesift_models.network.cpu_engine import graph_inputs
from hatesift_models.network.cpu_graph import save_graph
from hatesift_models.network.torch_engine import TorchEngine
from hatesift_models.network.weights import from_deltas, is_shared, to_deltas
from hatesift_models.network.word_table import WordTable
from hatesift_models.opinions import probabilities
from tests import tiny
from tests.models.reference import PlainEngine

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
WINDOWS = [np.random.default_rng(n).integers(5, 100, length).tolist() for n, length in enumerate([2, 7, 7, 7, 12, 40])]


@pytest.fixture(
    scope="module", params=[("bert", 2), ("bert", 1), ("bert", 0), ("distilbert", 2), ("roberta", 2)], ids=str
)
def case(request, tmp_path_factory):
    """Three members that differ in every weight they own, and what `transformers` makes of them."""
    kind, shared_layers = request.param
    folder = str(tiny.save_backbone(tmp_path_factory.mktemp(kind), kind))
    backbone, draw = load_backbone(folder), np.random.default_rng(0)
    stacked = 3 if shared_layers == 2 else 1
    head = {"members.head.weight": np.zeros((stacked, 3, 32), "f"), "members.head.bias": np.zeros((stacked, 3), "f")}

    def moved(name, weight):
        stays = is_shared(name, shared_layers) or name.startswith(("embeddings.positions", "embeddings.norm"))
        return weight if stays else weight + draw.normal(0, 0.1, weight.shape).astype("f")

    start = from_deltas(head, backbone.weights, stacked)
    branches = [{name: moved(name, weight) for name, weight in start.items()} for _ in range(3 // stacked)]
    tuned = Tuned(backbone, shared_layers, branches)
    return tuned, *PlainEngine(folder, tuned)(WINDOWS)


def run_packed(tuned, device="cpu", dtype=torch.float32):
    return [result.cpu().numpy() for result in TorchEngine(tuned, device, dtype).packed(WINDOWS)]


def test_the_packed_network_is_the_same_arithmetic(case):
    tuned, logits, vectors = case
    result = run_packed(tuned)
    assert result[0] == pytest.approx(logits, abs=1e-5)
    assert result[1] == pytest.approx(vectors, abs=1e-4)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_small_batches_in_padded_buckets_are_the_same_arithmetic(case, device):
    tuned, logits, vectors = case
    engine = TorchEngine(tuned, device, torch.float32)
    engine.packed = None
    results = {count: engine(WINDOWS[:count]) for count in (6, 1, 5, 2)}  # a bucket's buffers are used again
    for count, result in results.items():
        assert result[0] == pytest.approx(logits[:count], abs=1e-4)
        assert result[1].cpu().numpy() == pytest.approx(vectors[:count], abs=1e-3)


def test_out_of_memory_halves_the_batch_until_there_is_room_again(case, monkeypatch):
    monkeypatch.setattr(torch_engine, "RECOVERY_BATCHES", 2)
    engine = TorchEngine(case[0], "cpu", torch.float32)
    forward = engine.network.forward
    room = 50
    sizes = []

    def cramped(ids, layout):
        if len(ids) > room:
            raise torch.OutOfMemoryError
        sizes.append(len(ids))
        return forward(ids, layout)

    engine.network.forward = cramped
    assert engine.packed(WINDOWS)[0].numpy() == pytest.approx(case[1], abs=1e-5)
    assert sizes == [35, 40]
    room = 1000
    for _ in range(4):
        engine.packed(WINDOWS)
    assert (sizes[-1], engine.batch_tokens) == (75, 65_536)
    room = 10
    with pytest.raises(torch.OutOfMemoryError):
        engine.packed(WINDOWS)


def test_flash_attention_is_called_with_each_posts_bounds(case, monkeypatch):
    """Stands in for the kernel, with its signature, so that the call is checked where there is no GPU."""

    def kernel(query, key, value, cu_seq_q, cu_seq_k, max_q, max_k):
        assert cu_seq_q.dtype == cu_seq_k.dtype == torch.int32
        assert max_q == max_k == cu_seq_q.diff().max()
        post = torch.bucketize(torch.arange(len(query)), cu_seq_q, right=True)
        heads_first = (x.transpose(0, 1) for x in (query, key, value))
        return torch.nn.functional.scaled_dot_product_attention(*heads_first, post[:, None] == post).transpose(0, 1)

    monkeypatch.setattr(layouts, "has_flash_attention", lambda _: True)
    monkeypatch.setattr(layouts, "varlen_attn", kernel)
    assert run_packed(case[0])[0] == pytest.approx(case[1], abs=1e-5)


@needs_cuda
def test_half_precision_on_cuda_is_close(case):
    logits, _ = run_packed(case[0], "cuda", torch.float16)
    assert probabilities(logits) == pytest.approx(probabilities(case[1]), abs=0.01)


@pytest.mark.parametrize(("int8", "tolerance"), [(True, 0.02), (False, 1e-5)])
def test_the_cpu_graph_is_close_and_ignores_neighbours(case, tmp_path, int8, tolerance):
    tuned, logits, _ = case
    save_graph(tuned, tmp_path / "network.onnx", int8)
    session = onnxruntime.InferenceSession(tmp_path / "network.onnx")
    alone = np.concatenate(
        [session.run(None, graph_inputs([window], WordTable.of(tuned.branches)))[0] for window in WINDOWS]
    )
    assert probabilities(alone) == pytest.approx(probabilities(logits), abs=tolerance)
    assert session.run(None, graph_inputs(WINDOWS, WordTable.of(tuned.branches)))[0] == pytest.approx(alone, abs=1e-4)


@given(st.integers(0, 1000))
def test_deltas_restore_weights_and_a_second_rounding_loses_nothing(seed):
    draw = np.random.default_rng(seed)
    base = {
        name: draw.normal(size=(4, 6)).astype("f") for name in ("layers.0.up.weight", "members.up.weight", "frozen")
    }
    tuned = {
        name: weight + draw.normal(0, 0.1, weight.shape).astype("f")
        for name, weight in from_deltas({}, base, 2).items()
    }
    deltas = to_deltas(tuned | {"frozen": base["frozen"]}, base)
    once = from_deltas(deltas, base, 2)
    twice = from_deltas(to_deltas(once, base), base, 2)
    assert "frozen" not in deltas
    for name in ("layers.0.up.weight", "members.up.weight"):
        assert deltas[name].dtype == np.int8
        assert once[name] == pytest.approx(tuned[name], abs=0.003)
        assert twice[name] == pytest.approx(once[name], abs=1e-5)


def test_a_large_word_table_is_kept_in_int8_and_stays_close(tmp_path, monkeypatch):
    monkeypatch.setattr("hatesift_models.network.word_table._LARGE_BYTES", 0)
    monkeypatch.setattr("hatesift_models.network.word_table._ROWS_AT_ONCE", 16)
    words = np.random.default_rng(0).normal(size=(50, 8)).astype("f")
    WordTable.of([{"embeddings.words": words}] * 3).save(tmp_path)
    table = WordTable.load(tmp_path)
    assert (table.values.shape, table.values.dtype) == ((1, 50, 8), np.int8)
    assert table.rows(np.array([49, 16, 3]))[0] == pytest.approx(words[[49, 16, 3]], abs=0.015)
