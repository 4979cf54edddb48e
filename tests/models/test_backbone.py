"""Checkpoints in each form that publishers use, against what `transformers` reads from them."""

import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

from hatesift_files import extras
from hatesift_models.errors import HatesiftError
from hatesift_models.network.backbone import load_backbone
from hatesift_models.network.checkpoint import read_checkpoint
from tests import tiny


@pytest.fixture
def folder(tiny_backbone, tmp_path):
    return shutil.copytree(tiny_backbone, tmp_path / "backbone")


def rewrite(folder, change):
    tensors = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    changed = dict(change(name, tensor) for name, tensor in tensors.items())
    safetensors.torch.save_file(changed, folder / "model.safetensors")


def pickle_weights(folder):
    torch.save(safetensors.torch.load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


@pytest.mark.parametrize(
    "change",
    [
        lambda name, tensor: (name, tensor),
        lambda name, tensor: (f"bert.{name}", tensor),
        lambda name, tensor: (name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"), tensor),
        lambda name, tensor: (name, tensor.half()),
        lambda name, tensor: (name, tensor.bfloat16()),
    ],
    ids=["plain", "with a head", "old names", "fp16", "bf16"],
)
def test_the_weights_are_those_that_transformers_reads(folder, change):
    rewrite(folder, change)
    expected = transformers.AutoModel.from_pretrained(folder, dtype="float32").state_dict()
    tensors = read_checkpoint(str(folder)).tensors
    assert tensors.keys() == expected.keys()
    for name, tensor in expected.items():
        np.testing.assert_array_equal(tensors[name], tensor.numpy(), strict=True)


def test_a_change_to_the_weights_stays_out_of_the_file(folder):
    backbone = load_backbone(str(folder))
    checksum = backbone.checksum
    backbone.weights["embeddings.words"] += 1
    assert load_backbone(str(folder)).checksum == checksum != backbone.checksum


def test_an_older_form_gives_the_same_backbone_and_names_the_extra_that_it_needs(folder, monkeypatch):
    checksum = load_backbone(str(folder)).checksum
    pickle_weights(folder)
    backbone = load_backbone(str(folder))
    assert backbone.checksum == checksum
    assert backbone.tokenizer.encode(tiny.KIND, add_special_tokens=False).tokens == tiny.KIND.split()

    monkeypatch.setitem(extras.MODULES, "train", ["not_installed"])
    with pytest.raises(HatesiftError, match=r"lacks model.safetensors .* pip install '\.\[train\]'"):
        load_backbone(str(folder))


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.safetensors", lambda content: content[:-100], "Cannot load the backbone"),
        ("config.json", lambda content: content[:10], "Cannot load the backbone"),
        ("config.json", lambda content: content.replace(b'"gelu"', b'"relu"'), "must use GELU"),
        (
            "config.json",
            lambda content: json.dumps(json.loads(content) | {"num_hidden_layers": 4}).encode(),
            "it has no encoder.layer.3",
        ),
    ],
)
def test_a_backbone_that_cannot_be_used_is_refused_in_one_line(folder, file, damage, message):
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    with pytest.raises(HatesiftError, match=message) as refusal:
        load_backbone(str(folder))
    assert "\n" not in str(refusal.value)
