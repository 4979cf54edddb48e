import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "hatesift_stream"]


def hatesift(*arguments, status=0, **options):
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def events(text):
    return [json.loads(line) for line in text.split("\n") if line]


def write_posts(path, posts):
    path.write_text("".join(json.dumps(post) + "\n" for post in posts))
    return path
