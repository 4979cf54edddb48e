"""Detoxify's model, run as Detoxify runs it, on batches of 32. Prints its posts a second, not counting the load."""

import sys
import time
from pathlib import Path

import orjson
import torch
import transformers

MODEL = "unitary/toxic-bert"
BATCH = 32


@torch.no_grad()
def posts_a_second(texts: list[str]) -> float:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL).to(device).eval()

    def predict(batch: list[str]) -> None:
        inputs = tokenizer(batch, return_tensors="pt", truncation=True, padding=True).to(device)
        model(**inputs).logits.sigmoid().cpu()

    predict(texts[:BATCH])
    start = time.perf_counter()
    for first in range(0, len(texts), BATCH):
        predict(texts[first : first + BATCH])
    return len(texts) / (time.perf_counter() - start)


if __name__ == "__main__":
    print(posts_a_second([orjson.loads(line)["text"] for line in Path(sys.argv[1]).read_bytes().splitlines()]))
