""".ci/check-layers, on small trees that each break one rule."""

import subprocess

import pytest
from harness import ROOT

pytestmark = pytest.mark.cpu_only


def ring(count):
    return {f"daemon/os/m{n}.h": [f"daemon/os/m{(n + 1) % count}.h"] for n in range(count)}


def heap(count):
    endings = (".h", "_linux.c", "_darwin.c")
    return {f"client/lib/m{n}{ending}": [] for n in range(count) for ending in endings}


# No module is in a circle here, and yet the folders are.
CROSSING = {
    "daemon/broker/a/high.c": ["daemon/broker/b/middle.h"],
    "daemon/broker/b/middle.h": ["daemon/broker/a/low.h"],
    "daemon/broker/a/low.h": [],
}


@pytest.mark.parametrize(
    ("tree", "complaint"),
    [
        ({**ring(4), **heap(16)}, None),
        (ring(5), "These 5 modules include each other"),
        (heap(17), "client/lib has 17 modules"),
        (CROSSING, "These folders include each other: daemon/broker/a, daemon/broker/b"),
        ({"client/cli/x.c": ["daemon/os/log.h"]}, "must not know"),
        ({"daemon/mil/text/x.c": ["proto/system/socket.h"]}, "must not know"),
    ],
)
def test_each_rule_can_fail(tmp_path, tree, complaint):
    for name, headers in tree.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(f'#include "{header}"\n' for header in headers))
    result = subprocess.run([ROOT / ".ci/check-layers", tmp_path], capture_output=True, text=True)
    assert result.returncode == (1 if complaint else 0)
    assert complaint in result.stderr if complaint else not result.stderr
