import importlib
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import pytest

from benchmarks.gpu import together
from tests.children import meet

RUN_ON_IMPORT = ("quix", "soak", "toxicity")
NAMES = sorted(path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("name", [name for name in NAMES if name not in RUN_ON_IMPORT])
def test_a_benchmark_still_finds_what_it_imports(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__


def test_processes_that_start_together_do_not_wait_for_one_that_failed():
    assert together(meet, ["a", "b"]) == ["a", "b"]
    with pytest.raises(ValueError, match="the cause"):
        together(meet, ["a", "raise"])
    with pytest.raises(BrokenProcessPool):
        together(meet, ["a", "die"])
