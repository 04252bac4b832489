"""How .ci/run runs its checks, with cheap ones."""

import subprocess

import pytest
from harness import PATIENCE, ROOT

pytestmark = [pytest.mark.cpu_only, pytest.mark.linux_only]

# Each of the two talkers ends only once the other has begun.
SCRIPT = """
set -eu
LOGS=logs
. "$0"
talk='echo $0 begins; touch $0; until [ -e $1 ]; do sleep 0.01; done; echo $0 ends'
background() {
    check early "$EARLY"
    check left sh -c "$talk" left right
}
in_spare_time background
check first "$FIRST"
check right sh -c "$talk" right left
conclude
"""


def run(folder, early="true", first="true", only=""):
    variables = [f"EARLY={early}", f"FIRST={first}", f"ONLY={only}"]
    command = ["env", *variables, "sh", "-c", SCRIPT, ROOT / ".ci/checks.sh"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize("failing", [None, "early", "first"])
def test_checks_run_side_by_side_and_a_failure_fails_the_run_but_stops_none(tmp_path, failing):
    result = run(tmp_path, **({failing: "false"} if failing else {}))
    assert result.returncode == (1 if failing else 0)
    assert all(f"{name} begins\n{name} ends\n" in result.stdout for name in ("left", "right"))
    verdicts = {line.split()[1]: line.split()[0] for line in result.stdout.splitlines()[-4:]}
    names = ("early", "first", "left", "right")
    assert verdicts == {name: "FAILED" if name == failing else "ok" for name in names}


def test_checks_can_be_chosen_by_name(tmp_path):
    assert run(tmp_path, early="false", only="first").returncode == 0
    assert run(tmp_path, only="frist").returncode == 1
