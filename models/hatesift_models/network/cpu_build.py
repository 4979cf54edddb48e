"""Builds a bundle's CPU form into a cache folder: `python -m hatesift_models.network.cpu_build BUNDLE FOLDER`."""

import sys
import tempfile
from pathlib import Path

from hatesift_models.bundle import Bundle
from hatesift_models.errors import HatesiftError
from hatesift_models.network.backbone import load_tuned
from hatesift_models.network.cpu_graph import save_graph
from hatesift_models.network.screen_graph import save_screen_graph
from hatesift_models.network.word_table import WordTable


def build(bundle: Bundle, folder: Path) -> None:
    tuned = load_tuned(bundle)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        (draft / "tokenizer.json").write_text(tuned.backbone.tokenizer_json, "utf-8")
        WordTable.of(tuned.branches).save(draft)
        save_graph(tuned, draft / "int8.onnx", int8=True)
        save_graph(tuned, draft / "fp32.onnx", int8=False)
        if bundle.has("screen"):
            save_screen_graph(bundle.arrays("screen"), draft / "screen.onnx")
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():  # otherwise another worker finished first
                raise


if __name__ == "__main__":
    try:
        build(Bundle.open(Path(sys.argv[1])), Path(sys.argv[2]))
    except HatesiftError as error:
        sys.exit(str(error))
