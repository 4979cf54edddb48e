"""A bundle the plain way: one whole `transformers` model per member, in fp32, on padded batches."""

import numpy as np
import torch
import transformers

from hatesift_models.network.backbone import LAYOUTS, PARTS, load_tuned


class PlainEngine:
    name = "transformers fp32"
    batch_tokens = 4096
    is_coarse = False
    place = staticmethod(np.asarray)

    def __init__(self, name, tuned, revision=None):
        self.tokenizer, self._branches = tuned.tokenizer, tuned.branches
        self._model = transformers.AutoModel.from_pretrained(name, revision=revision).eval()

    @classmethod
    def of(cls, bundle):
        return cls(bundle.manifest.backbone.name, load_tuned(bundle), bundle.manifest.backbone.revision)

    @torch.inference_mode()
    def __call__(self, windows, exact=False):
        chunks = [self._pad(windows[start : start + 32]) for start in range(0, len(windows), 32)]
        members, vectors = [], []
        for weights in self._branches:
            for member in range(len(weights["members.head.bias"])):
                self._become(weights, member)
                head = [torch.tensor(weights[f"members.head.{kind}"][member]).float() for kind in ("weight", "bias")]
                states = [self._model(ids, mask, output_hidden_states=True).hidden_states for ids, mask in chunks]
                first = torch.cat([layers[-1][:, 0] for layers in states])
                members.append(torch.nn.functional.linear(first, *head).numpy())
                sums = [(layers[-2] * mask[..., None]).sum(1) for layers, (_, mask) in zip(states, chunks, strict=True)]
                vectors.append(torch.cat(sums).numpy() / np.float32([[len(window)] for window in windows]))
        return np.stack(members, 1), np.mean(vectors, 0)

    def _pad(self, windows):
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, windows)), True, self._model.config.pad_token_id)
        return ids, (torch.arange(ids.shape[1]) < torch.tensor([[len(window)] for window in windows])).long()

    def _become(self, weights, member):
        self._model.embeddings.word_embeddings.weight.copy_(torch.tensor(weights["embeddings.words"]))
        stack, sources = LAYOUTS[self._model.config.model_type]
        layers = self._model.get_submodule(stack)
        for depth, layer in enumerate(layers):
            for part, source in zip(PARTS, sources, strict=True):
                for kind, parameter in layer.get_submodule(source).named_parameters():
                    last = depth == len(layers) - 1
                    weight = weights[f"members.{part}.{kind}" if last else f"layers.{depth}.{part}.{kind}"]
                    parameter.copy_(torch.tensor(weight[member] if last else weight))
