"""TOXICITY beside Detoxify's model, on tweeteval_offensive's test split: python -m benchmarks.toxicity DATA"""

import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.measuring import table
from benchmarks.peers import detoxify
from hatesift_stream import classify

folder = Path(sys.argv[1], "tweeteval_offensive")
texts = (folder / "test_text.txt").read_text("utf-8").removesuffix("\n").split("\n")
offensive = np.loadtxt(folder / "test_labels.txt") == 1
with torch.inference_mode():
    theirs = torch.cat(detoxify()(texts))[:, 0].numpy()
ours = np.array([1 - score.scores["normal"] if score.scores else 0 for score in classify(texts)])
table(
    [f"{len(texts)} tweets", "AUC", "Macro F1 at 0.5"],
    *(
        (name, f"{roc_auc_score(offensive, scores):.3f}", f"{f1_score(offensive, scores >= 0.5, average='macro'):.3f}")
        for name, scores in (("Hatesift's TOXICITY", ours), ("Detoxify's `toxic`", theirs))
    ),
)
