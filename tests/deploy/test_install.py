"""The package as users install it, away from the checkout."""

import ast
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path
from urllib.parse import urljoin

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hatesift_files import extras
from tests.command import events, write_posts
from tests.deploy.files import ROOT, copy, output
from tests.services.servers import free_port

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
PLAIN_BYTES = 600_000_000
ALONE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]
POSTS = [{"id": "1", "text": "What a lovely day"}, {"id": "2", "text": "See you at the match tonight"}]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def required_by(*extras):
    """The distributions that these extras bring, with those of the extras that they include."""
    names = set()
    for requirement in (Requirement(line) for extra in extras for line in EXTRAS[extra]):
        names |= required_by(*requirement.extras) if requirement.name == "hatesift" else {requirement.name}
    return set(map(canonicalize_name, names))


def extras_allowed_in(path):
    if path.name in ("schemas.py", "protobuf.py"):
        return ["schemas"]
    if path.parent.name in ("experiments", "reports"):
        return ["research"]
    if path.is_relative_to(ROOT / "offline") or path.name == "checkpoint.py":
        return ["train"]
    return {"network": ["cuda"], "hatesift_files": ["parquet"], "kafka": ["msk"]}.get(path.parent.name, [])


@pytest.fixture(scope="module")
def providers():
    return {module: set(map(canonicalize_name, names)) for module, names in packages_distributions().items()}


def test_all_that_the_source_imports_is_declared(providers):
    plain = {canonicalize_name(Requirement(line).name) for line in PYPROJECT["project"]["dependencies"]}
    own = {*sys.stdlib_module_names, "compression", *(Path(package).name for package in PACKAGES)}
    undeclared = set()
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        declared = plain | required_by(*extras_allowed_in(path))
        for module in set(imports(path)) - own:
            if declared.isdisjoint(providers.get(module, [])):
                undeclared.add(f"{module} in {path.relative_to(ROOT)}")
    assert undeclared == set()


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"dev"}))
def test_an_extra_brings_the_modules_that_it_is_known_by(extra, providers):
    assert all(providers[module] & required_by(extra) for module in extras.MODULES[extra])


def project_files(*folders):
    """Those that a commit of everything would hold, also where the project came without its history."""
    with tempfile.TemporaryDirectory() as empty:
        output("git", "init", "--bare", empty)
        git = ["git", "--git-dir", empty, "--work-tree", "."]
        return output(*git, "ls-files", "-z", "--others", "--exclude-standard", *folders, cwd=ROOT).split("\0")[:-1]


def build_wheel(source, folder):
    output(sys.executable, "-m", "pip", "wheel", *ALONE, "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


def install_with_borrowed_dependencies(requirement, folder):
    """Gives the command. Python reads no .pth file in a borrowed folder, so the checkout stays out of reach."""
    venv.create(folder, symlinks=True)
    python = folder / "bin/python"
    packages = output(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    Path(packages, "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert output(python, "-c", "import importlib.util as u; print(u.find_spec('hatesift_stream'))") == "None\n"
    output(python, "-m", "pip", "install", *ALONE, "--ignore-installed", requirement)
    return folder / "bin/hatesift"


@pytest.fixture(scope="module", autouse=True)
def no_python_path():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(ROOT, tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def from_wheel(wheel, tmp_path_factory):
    """The plain package and its own dependencies in a new environment, with pip and bytecode as pip would leave it."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    install = [sys.executable, "-m", "uv", "pip", "install", "--compile-bytecode"]
    output(*install, "--python", folder / "bin/python", "pip", wheel)
    return folder / "bin/hatesift"


@pytest.fixture
def from_git(tmp_path):
    """From a repository of its own, so that changes count before they are committed."""
    clone = copy(project_files(), tmp_path / "clone")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message", "Everything"]):
        output(*git, *arguments, cwd=clone)
    return install_with_borrowed_dependencies(f"git+{clone.as_uri()}", tmp_path / "venv")


@pytest.fixture(scope="module")
def new_cache(tmp_path_factory):
    """The plain install comes first, so it must prepare the model with what it has."""
    return tmp_path_factory.mktemp("cache")


def labels_from_a_run(hatesift, folder, **variables):
    output(
        hatesift, "run", write_posts(folder / "posts.jsonl", POSTS), "--out", folder / "out", env=os.environ | variables
    )
    return {event["id"]: event["label"] for event in events((folder / "out/labeled.jsonl").read_text())}


@pytest.mark.services
def test_the_wheel_holds_every_file_also_when_the_image_builds_it(wheel, tmp_path):
    context = copy(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M), tmp_path / "context")
    expected = {name.partition("/")[2] for name in project_files(*PACKAGES)}
    for built in (wheel, build_wheel(context, tmp_path / "dist")):
        with zipfile.ZipFile(built) as archive:
            assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.services
def test_the_plain_install_is_small_and_has_no_torch(from_wheel):
    folder = from_wheel.parents[1]
    assert sum(path.lstat().st_size for path in folder.rglob("*")) <= PLAIN_BYTES
    installed = {path.name for path in folder.glob("lib/*/site-packages/*")}
    assert "onnxruntime" in installed
    assert installed.isdisjoint(["torch", "transformers", "sklearn"])


@pytest.mark.services
@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("train posts.jsonl", "train"),
        ("refresh", "train"),
        ("refresh --watch", "train"),
        ("evaluate posts.jsonl", "evaluate"),
        ("experiment aspects --data posts.jsonl", "research"),
        ("score posts.jsonl --out scores.parquet", "parquet"),
        ("score posts.parquet", "parquet"),
    ],
)
def test_a_command_that_lacks_its_extra_says_so_in_one_line(from_wheel, tmp_path, command, extra):
    write_posts(tmp_path / "posts.jsonl", POSTS)
    (tmp_path / "posts.parquet").write_bytes(b"PAR1")
    result = subprocess.run([from_wheel, *command.split()], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    lines = [line for line in result.stderr.splitlines() if not line.startswith("Preparing model")]
    assert (result.returncode, len(lines)) == (1, 1), result.stderr
    assert f"pip install '.[{extra}]'" in lines[0]


@pytest.mark.services
@pytest.mark.parametrize("way", ["from_wheel", "from_git"])
def test_it_runs_a_file_and_serves_the_desk(way, request, new_cache, tmp_path, monkeypatch):
    hatesift, port = request.getfixturevalue(way), free_port()
    monkeypatch.setenv("HATESIFT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HATESIFT_CACHE_DIR", str(new_cache))
    assert labels_from_a_run(hatesift, tmp_path) == {"1": "normal", "2": "normal"}

    with subprocess.Popen([hatesift, "serve", "--port", str(port)], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("The desk is at" in line for line in server.stderr)
            page = httpx.get(f"http://127.0.0.1:{port}/desk/", follow_redirects=True).raise_for_status()
            assert 'name="token"' in page.text
            style = re.search(r'href="([^"]*\.css[^"]*)"', page.text)[1]
            assert httpx.get(urljoin(str(page.url), style)).status_code == 200
        finally:
            server.kill()
    assert (tmp_path / "home/hatesift.db").exists()


@pytest.mark.services
def test_an_exported_bundle_needs_no_hub(from_wheel, tmp_path):
    output(from_wheel, "models", "export", "starter", "--out", tmp_path / "bundle")
    no_hub = {
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HATESIFT_CACHE_DIR": str(tmp_path / "cache"),
    }
    labels = labels_from_a_run(from_wheel, tmp_path, HATESIFT_MODEL=str(tmp_path / "bundle"), **no_hub)
    assert labels == {"1": "normal", "2": "normal"}
