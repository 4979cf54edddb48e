"""Runs a command in an empty network namespace, and tells what it tried to reach from there.

As a script, this is the side within the namespace. It is the only name server there, and knows no name.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

_UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_LOOKUPS = {"/etc/resolv.conf": "nameserver 127.0.0.1\n", "/etc/nsswitch.conf": "passwd: files\nhosts: files dns\n"}
# What the machine or this process has switched off or sent elsewhere must not hide a library's default.
_MASKS = ("TELEMETRY", "DO_NOT_TRACK", "OFFLINE", "PROXY", "HF_ENDPOINT", "SAFETENSORS_CONVERSION")


def reached_by(command, **variables):
    """The names that it looked up, and `an address` if it tried one beyond loopback. It must end well."""
    try:
        subprocess.run([*_UNSHARE, "mount", "--bind", "/etc/hosts", "/etc/hosts"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this machine does not let `unshare` make user, network and mount namespaces")
    environment = {name: value for name, value in os.environ.items() if not any(m in name.upper() for m in _MASKS)}
    environment |= {name: str(value) for name, value in variables.items()}
    inside = [sys.executable, "-P", __file__, *map(str, command)]
    result = subprocess.run([*_UNSHARE, *inside], env=environment, capture_output=True, text=True, timeout=500)
    assert result.returncode == 0, result.stderr
    return set(json.loads(result.stdout))


def _watch(command):
    server = socket.socket(type=socket.SOCK_DGRAM)
    fcntl.ioctl(server, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    server.bind(("127.0.0.1", 53))
    for path, text in _LOOKUPS.items():
        with tempfile.NamedTemporaryFile("w", buffering=1) as file:
            file.write(text)
            subprocess.run(["mount", "--bind", file.name, path], check=True)
    reached = []
    threading.Thread(target=_deny_names, args=(server, reached), daemon=True).start()
    subprocess.run(command, check=True, stdout=sys.stderr)
    if _packets_without_a_route():
        reached.append("an address")
    print(json.dumps(reached))


def _deny_names(server, reached):
    while True:
        query, asker = server.recvfrom(4096)
        labels, at = [], 12
        while query[at]:
            end = at + 1 + query[at]
            labels.append(query[at + 1 : end].decode())
            at = end
        reached.append(".".join(labels))
        server.sendto(query[:2] + b"\x81\x83" + query[4:], asker)  # no such name


def _packets_without_a_route():
    names, values = Path("/proc/net/snmp").read_text().splitlines()[:2]
    return int(values.split()[names.split().index("OutNoRoutes")])


if __name__ == "__main__":
    _watch(sys.argv[1:])
