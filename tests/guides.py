"""The manual's own commands and files, so that a test can follow a guide."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


def settings_in(commands):
    """The settings that the commands give as variables."""
    matches = (re.fullmatch("HATESIFT_([A-Z_]+)=(.*)", word) for word in shlex.split(commands))
    return {match[1].lower(): match[2] for match in matches if match}


def shell(commands):
    """What the commands print. Each of them must succeed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(["bash", "-ec", commands], capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert result.returncode == 0, result.stderr
    return result.stdout
