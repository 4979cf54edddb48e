import errno
import os

import numpy as np
import pytest
import torch

from hatesift_files import extras
from hatesift_models.errors import HatesiftError
from hatesift_models.network import engine as engines
from hatesift_models.network import layouts
from hatesift_models.network.backbone import load_tuned
from hatesift_models.network.torch_engine import TorchEngine
from hatesift_models.scorer import Scorer
from hatesift_stream.runtime import doctor
from hatesift_stream.settings import Settings


@pytest.fixture
def registry_finding(tmp_path, monkeypatch):
    monkeypatch.setenv("HATESIFT_HOME", str(tmp_path))
    monkeypatch.setattr(doctor.logging.Logger, "setLevel", lambda *_: None)  # it would silence later tests' logs
    return lambda: next(diagnosis for diagnosis in doctor.examine() if diagnosis.part == "registry")


def test_it_writes_to_the_registry_and_leaves_nothing(registry_finding, tmp_path):
    assert registry_finding() == ("registry", True, f"{tmp_path}/registry takes writes.")
    assert list((tmp_path / "registry").iterdir()) == []


def test_a_registry_that_takes_no_write_fails(registry_finding, monkeypatch):
    def refuse(_):
        raise OSError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(os, "fsync", refuse)  # a folder's mode would not stop root
    _, is_well, finding = registry_finding()
    assert not is_well
    assert "Permission denied" in finding


def test_actions_for_verdicts_without_a_platform_fail(registry_finding, monkeypatch):
    monkeypatch.setenv("HATESIFT_ON_VERDICT", '[{"action": "hide"}]')
    _, is_well, finding = next(doctor.examine())
    assert not is_well
    assert "on_verdict needs a platform" in finding


@pytest.fixture
def gpu(scorer, monkeypatch):
    """The GPU's engine, in half precision, on the CPU."""
    monkeypatch.setattr(layouts, "_for_small_shapes", lambda tensor: tensor)  # as on a card
    engine = TorchEngine(load_tuned(scorer.bundle), "cpu", torch.float16)
    monkeypatch.setattr(doctor, "resolve_device", lambda _: "cuda")
    monkeypatch.setattr(doctor, "load_scorer", lambda _: Scorer(scorer.bundle, engine))
    return engine


def test_a_gpu_that_agrees_with_the_cpu_is_well(gpu, settings):
    assert doctor._gpu(settings).startswith("Its scores are within 0.00")


@pytest.mark.parametrize("fault", [lambda rows: rows.flip(0), lambda rows: rows * np.nan], ids=["mixed up", "nan"])
@pytest.mark.parametrize(("path", "size"), [("small", "(1|8)"), ("large", "(128|512)")])
def test_a_fault_in_only_small_or_only_large_batches_is_found(gpu, settings, monkeypatch, fault, path, size):
    def faulty(compute):
        return lambda windows: [fault(rows) for rows in compute(windows)]

    fitting = gpu._buckets.fitting
    if path == "small":
        monkeypatch.setattr(gpu._buckets, "fitting", lambda windows: fitting(windows) and faulty(fitting(windows)))
    else:
        monkeypatch.setattr(gpu, "packed", faulty(gpu.packed))
    with pytest.raises(HatesiftError, match=f"In a batch of {size},.*HATESIFT_DEVICE=cpu"):
        doctor._gpu(settings)


def test_it_says_what_to_install_for_a_gpu_and_for_a_refresh(monkeypatch):
    monkeypatch.setattr(engines, "_has_card", lambda: True)
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    settings = Settings.load(device="auto")
    assert "The GPU is not used, since the cuda extra is not installed" in doctor._device(settings)
    assert doctor._gpu(settings) is None
    assert "pip install '.[train]'" in doctor._refresh(settings)


def test_it_names_the_roles_that_would_act():
    assert doctor._actions(Settings.load()) is None
    assert "webhooks" in doctor._actions(Settings.load(webhooks="http://127.0.0.1:1/hook"))
