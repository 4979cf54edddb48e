"""The scores of Detoxify's original model. They are kept on disk, since a CPU needs some minutes for the test sets."""

import html
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import orjson
import torch
import transformers

from hatesift_models.progress import progress

DETOXIFY = "unitary/toxic-bert"
OUTPUTS = ("toxicity", "severe_toxicity", "profanity", "threat", "insult", "identity_attack")
BATCH_TOKENS = 1536


def ask_detoxify(texts: Sequence[str], notes: Path) -> dict[str, dict[str, float]]:
    """Each answer is appended to `notes`, so that no text is asked about twice."""
    notes.touch()
    known = dict(orjson.loads(line) for line in notes.read_bytes().split(b"\n")[:-1])
    missing = [text for text in dict.fromkeys(texts) if text not in known]
    if missing:
        tokenizer = transformers.AutoTokenizer.from_pretrained(DETOXIFY)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(DETOXIFY)
        ids = tokenizer(list(map(html.unescape, missing)), truncation=True)["input_ids"]
        with notes.open("ab", buffering=0) as file, torch.no_grad():
            for batch in progress(batches_of_one_length(ids), "Asking Detoxify", unit="batch"):
                chances = model(torch.tensor([ids[n] for n in batch])).logits.sigmoid()
                answers = {missing[n]: row for n, row in zip(batch, chances.tolist(), strict=True)}
                file.write(b"".join(orjson.dumps(answer) + b"\n" for answer in answers.items()))
                known |= answers
    return {text: dict(zip(OUTPUTS, known[text], strict=True)) for text in texts}


def batches_of_one_length(ids: list[list[int]]) -> list[list[int]]:
    batches = []
    by_length = sorted(range(len(ids)), key=lambda n: len(ids[n]))
    for length, run in groupby(by_length, lambda n: len(ids[n])):
        alike = list(run)
        size = BATCH_TOKENS // length
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    return batches
