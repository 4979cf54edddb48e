"""The screen as an ONNX graph. `hatesift_offline.training.screen.network` has the same network, and explains it."""

from pathlib import Path

from hatesift_models.arrays import Weights
from hatesift_models.network.graph import GraphBuilder

# For each layer, how many tokens back a token looks.
REACHES = ((1, 2), (2, 4))
NORM_EPSILON = 1e-5


def save_screen_graph(weights: Weights, path: Path) -> None:
    """The graph turns `cpu_engine.graph_inputs` into the forecasts' logits and estimates of the sentence vectors."""
    builder = _Builder(weights)
    words = builder.op("Gather", "words", [0])
    tokens = builder.op("Gelu", builder.linear("embed", builder.norm(words)))
    for depth, reaches in enumerate(REACHES):
        tokens = builder.op("Add", tokens, builder.mix(f"mix.{depth}", tokens, reaches))
    pooled = builder.by_run(builder.pool, [tokens])
    hidden = builder.op("Gelu", builder.linear("hidden", builder.norm(pooled)))
    vectors = builder.linear("vector", builder.by_run(builder.mean, [words]))
    builder.save([builder.linear("head", hidden), vectors], path)


class _Builder(GraphBuilder):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.weights = weights

    def mix(self, name: str, tokens: str, reaches: tuple[int, ...]) -> str:
        normed = self.norm(tokens)
        own = self.op("Range", 0, self.op("Size", "positions"), 1)
        earlier = (self.op("Sub", own, self.op("Min", "positions", reach)) for reach in reaches)
        together = self.op("Concat", normed, *(self.op("Gather", normed, rows, axis=1) for rows in earlier), axis=-1)
        return self.op("Gelu", self.linear(name, together))

    def pool(self, block: str) -> str:
        return self.op("Concat", self.op("ReduceMax", block, [1], keepdims=0), self.mean(block), axis=-1)

    def norm(self, x: str) -> str:
        ones = self.op("Expand", 1.0, self.op("Shape", x, start=-1))
        return self.op("LayerNormalization", x, ones, epsilon=NORM_EPSILON)

    def linear(self, name: str, x: str) -> str:
        product = self.op("MatMul", x, self.weights[f"{name}.weight"].T)
        return self.op("Add", product, self.weights[f"{name}.bias"])
