"""Fills in the attributes that English sets leave open, from a public toxicity model.

A row that says only "not hate" may be kind or abusive. Left open, a model is free to call all talk of politics or
identity offensive.
"""

import html
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import orjson
import torch
import transformers

from hatesift_models.progress import progress
from hatesift_offline.data.carried import named_identity
from hatesift_offline.data.examples import Example
from hatesift_offline.training.descent import mixed_precision

TEACHER = "unitary/toxic-bert"
_OUTPUTS = ("toxicity", "severe_toxicity", "profanity", "threat", "insult", "identity_attack")
_BATCH_TOKENS = 1536
_LOW = 0.1

Opinion = dict[str, float]


def ask_teacher(texts: Sequence[str], notes: Path, device: str) -> dict[str, Opinion]:
    """Each answer is appended to `notes`, so that no text is asked about twice."""
    notes.touch()
    known = dict(orjson.loads(line) for line in notes.read_bytes().split(b"\n")[:-1])
    if missing := [text for text in dict.fromkeys(texts) if text not in known]:
        tokenizer = transformers.AutoTokenizer.from_pretrained(TEACHER)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(TEACHER, attn_implementation="eager")
        model.to(device)
        ids = tokenizer(list(map(html.unescape, missing)), truncation=True)["input_ids"]
        with notes.open("ab", buffering=0) as file, torch.no_grad(), mixed_precision(model.device):
            for batch in progress(_batches_of_one_length(ids), "Asking the teacher", unit="batch"):
                logits = model(torch.tensor([ids[n] for n in batch], device=device)).logits
                answers = {missing[n]: row for n, row in zip(batch, logits.float().sigmoid().tolist(), strict=True)}
                file.write(b"".join(orjson.dumps(answer) + b"\n" for answer in answers.items()))
                known |= answers
    return {text: dict(zip(_OUTPUTS, known[text], strict=True)) for text in texts}


def fill_in(example: Example, opinion: Opinion) -> Example:
    """The teacher takes harmless talk of identity for abuse, so there only its ear for swearing is trusted."""
    taught = {name: value for name, value in opinion.items() if name != "identity_attack"}
    if opinion["identity_attack"] > _LOW or named_identity(example.text):
        taught = {name: value for name, value in taught.items() if value < _LOW or name == "profanity"}
        taught["toxicity"] = min(opinion["toxicity"], max(opinion["profanity"], _LOW))
    if opinion["toxicity"] < _LOW:
        taught["sexual_explicit"] = 0
    return example._replace(attributes={**taught, **example.attributes})


def _batches_of_one_length(ids: list[list[int]]) -> list[list[int]]:
    batches = []
    by_length = sorted(range(len(ids)), key=lambda n: len(ids[n]))
    for length, run in groupby(by_length, lambda n: len(ids[n])):
        alike, size = list(run), _BATCH_TOKENS // length
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    return batches
