import importlib
from pathlib import Path

import pytest

RUN_ON_IMPORT = ("quix", "soak", "toxicity")
NAMES = sorted(path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("name", [name for name in NAMES if name not in RUN_ON_IMPORT])
def test_a_benchmark_still_finds_what_it_imports(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__
