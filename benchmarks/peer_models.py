"""One peer on every core, in a process of its own. It prints its posts a second, not counting the load.

What the DistilBERTs have learnt makes no difference to their speed, so their heads are random.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import numpy as np
import onnxruntime
import orjson
import torch
import transformers

from benchmarks.detoxify import DETOXIFY
from hatesift_models.bundle import Bundle
from hatesift_models.network.engine import usable_cores
from hatesift_models.registry import STARTER
from hatesift_models.stack import Stack

DISTILBERT = "distilbert/distilbert-base-uncased"
SENTENCE_ENCODER = "sentence-transformers/distiluse-base-multilingual-cased-v2"
BATCH = 32
SMALL_BATCH = 4
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

Predict = Callable[[list[str]], object]


def in_batches(texts: list[str], size: int = BATCH) -> Iterator[list[str]]:
    return (texts[first : first + size] for first in range(0, len(texts), size))


def plain(name: str, kind: type = transformers.AutoModelForSequenceClassification) -> Predict:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = kind.from_pretrained(name).to(DEVICE).eval()

    def predict(batch: list[str]) -> torch.Tensor:
        inputs = tokenizer(batch, return_tensors="pt", truncation=True, padding=True)
        return model(**inputs.to(DEVICE))[0].cpu()

    return predict


def detoxify() -> Predict:
    """As Detoxify runs it: fp32, each batch padded to its longest text."""
    model = plain(DETOXIFY)
    return lambda texts: [model(batch).sigmoid() for batch in in_batches(texts)]


def detoxify_sorted() -> Predict:
    """Sorting by length spares it most padding. In small batches, a sample has as little as a whole file would."""
    model = plain(DETOXIFY)
    return lambda texts: [model(batch).sigmoid() for batch in in_batches(sorted(texts, key=len), SMALL_BATCH)]


def papers() -> Predict:
    """Five DistilBERTs, and the stack with its sentence encoder. Sorting by length spares them most padding."""
    members = [plain(DISTILBERT) for _ in range(5)]
    encoder = plain(SENTENCE_ENCODER, transformers.AutoModel)
    stack = Stack.from_arrays(Bundle.open(STARTER).arrays("stack"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILBERT)

    def predict(texts: list[str]) -> None:
        lengths = dict(zip(texts, map(len, tokenizer(texts).input_ids), strict=True))
        for batch in in_batches(sorted(texts, key=lengths.get)):
            torch.stack([member(batch).softmax(-1) for member in members]).mean(0)
            stack.predict(batch, encoder(batch).mean(1).numpy()[:, : stack.sentence_width])

    return predict


def distilbert_int8() -> Predict:
    """Fused and quantised by ONNX Runtime's own tools, and fed as our engine is: no padding, a block per core."""
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    tokenizer = transformers.AutoTokenizer.from_pretrained(DISTILBERT)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(DISTILBERT, attn_implementation="eager")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        exported, fused, small = (f"{folder}/{stage}.onnx" for stage in ("exported", "fused", "int8"))
        example = (torch.ones(2, 9, dtype=torch.int64),)
        axes = {"ids": {0: "posts", 1: "length"}}
        torch.onnx.export(model.eval(), example, exported, input_names=["ids"], dynamic_axes=axes, dynamo=False)
        optimize_model(exported, "bert", 12, 768).save_model_to_file(fused)
        quantize_dynamic(
            fused, small, op_types_to_quantize=["MatMul", "Attention"], extra_options={"DefaultTensorType": 1}
        )
        session = onnxruntime.InferenceSession(small, options)

    def blocks(texts: list[str]) -> Iterator[np.ndarray]:
        for _, run in groupby(sorted(tokenizer(texts, truncation=True).input_ids, key=len), len):
            ids = np.array(list(run))
            yield from np.array_split(ids, -(-ids.size // 512))

    return lambda texts: list(
        ThreadPoolExecutor(usable_cores()).map(lambda ids: session.run(None, {"ids": ids}), blocks(texts))
    )


if __name__ == "__main__":
    torch.set_num_threads(usable_cores())  # OMP_NUM_THREADS must not hold a peer back, as it does not hold Hatesift.
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    texts = [orjson.loads(line)["text"] for line in Path(sys.argv[2]).read_bytes().splitlines()]
    predict = {peer.__name__: peer for peer in (detoxify, detoxify_sorted, papers, distilbert_int8)}[sys.argv[1]]()
    with torch.inference_mode():
        predict(texts[:8])
        start = time.perf_counter()
        predict(texts)
        print(len(texts) / (time.perf_counter() - start))
