"""The deployment's files, and the programs that read them."""

import shutil
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
# Without a developer's own secrets.
DEPLOY_FILES = [
    path.relative_to(ROOT) for path in DEPLOY.rglob("*") if path.is_file() and path.parent.name != "secrets"
]


def load(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy(paths, folder):
    """Files and folders, named from the root, to the same places under `folder`."""
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / path).is_dir() else shutil.copy)(ROOT / path, folder / path)
    return folder
