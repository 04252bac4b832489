"""What every command shares: help, options, exit codes, manual and completion."""

import os
import re
import subprocess

import pytest
from harness import BIN, ROOT, is_running
from programs import adder, save

pytestmark = pytest.mark.cpu_only

AS_BASH_3 = {**os.environ, "BASH_COMPAT": "3.2"}


def test_wrong_usage_exits_2_and_names_the_fault(unstarted):
    cases = {
        "": "Usage:",
        "runn": "unknown command 'runn'",
        "run": "MODEL is missing",
        "run a b": "unexpected 'b'",
        "run a --devise cpu": "unknown option '--devise'",
        "run a --device gpu": "auto|ane|cpu, not 'gpu'",
        "run a -i": "--input needs a value",
        "run a -i x.npy": "NAME=FILE.npy",
        "run a --shape x=1x": "NAME=1x3x8",
        "run a --shape x=-1": "NAME=1x3x8",
        "bench a --seconds nan": "a number from",
        "bench a --depth 1.5": "a whole number",
        "bench a --depth 500": "from 1 to 128",
        "status --json --check": "only one of",
        "cache": "ls|rm",
        "cache rm": "ID is missing",
        "cache prune 12345678": "unexpected",
        "cache ls --keep 1G": "only `prune`",
        "cache prune --keep lots": "SIZE",
        "app set a": "--priority, --weight or both",
        "app set a --weight 0": "from 1 to 1000",
    }
    for words, named in cases.items():
        result = unstarted.aneb(*words.split(), status=2)
        assert named in result.stderr and not result.stdout, words
    assert not unstarted.socket.exists()


def test_help_comes_however_it_is_asked_for(unstarted):
    assert unstarted.aneb("help").stdout.startswith("Usage: aneb COMMAND")
    assert unstarted.aneb("help", "run").stdout.startswith("Usage: aneb run")
    assert subprocess.check_output([BIN / "anebd", "-h"], text=True).startswith("Usage: anebd")


def test_watching_never_starts_a_daemon(unstarted, home):
    for words in ("status", "status --json", "top", "stop", "trace", "app kick a"):
        result = unstarted.aneb(*words.split(), status=3, cwd=home)
        assert str(unstarted.socket) in result.stderr and not result.stdout
    assert unstarted.aneb("status", "--check", status=2).stdout.startswith("ANEB CRITICAL")
    assert unstarted.aneb("status", "--prometheus", status=3).stdout.endswith("\naneb_up 0\n")
    assert list(home.iterdir()) == []


def test_a_command_starts_a_daemon_where_its_options_say(unstarted, home):
    model = save(adder(), home / "model")
    elsewhere = {**unstarted.env, "ANEB_SOCKET": f"{home}/no", "ANEB_CACHE_DIR": f"{home}/no"}
    words = ["--socket", unstarted.socket, "compile", model, f"--cache-dir={unstarted.cache}"]
    unstarted.aneb(*words, env=elsewhere)
    status = unstarted.aneb_json("status")
    assert status["cache"]["folder"] == str(unstarted.cache) and not (home / "no").exists()
    assert unstarted.aneb_json("stop") == {"pid": status["pid"]}
    assert not is_running(status["pid"])


def test_stop_does_not_wait_for_a_parent_to_collect_the_daemon(daemon):
    daemon.aneb("stop")
    assert daemon.process.poll() == 0


@pytest.mark.linux_only
def test_lost_output_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([BIN / "aneb", "--help"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space" in result.stderr


def test_every_command_and_option_is_in_the_manual(unstarted):
    manual = (ROOT / "client/cli/man/aneb.1").read_text().replace("\\-", "-")
    page = (ROOT / "docs/cli.md").read_text()
    names = unstarted.aneb("__complete", "").stdout.split()
    assert {"run", "status", "doctor"} <= set(names)
    for name in names:
        assert f".SS aneb {name}" in manual and f"`{name}" in page
        usage = unstarted.aneb(name, "--help").stdout
        assert usage.startswith(f"Usage: aneb {name}")
        assert max(map(len, usage.splitlines())) <= 80, name
        assert all(option in manual for option in re.findall(r"--[a-z-]+", usage)), name
    assert re.fullmatch(r"aneb \d+\.\d+\.\d+\n", unstarted.aneb("--version").stdout)


def test_an_empty_model_is_called_that(unstarted):
    assert "the model's path is empty" in unstarted.aneb("compile", "", status=1).stderr


@pytest.mark.linux_only
def test_asking_for_an_absent_ane_names_the_cure(unstarted, home):
    env = {**unstarted.env, "LD_LIBRARY_PATH": ""}
    result = unstarted.aneb("compile", save(adder(), home / "m"), "--device=ane", status=1, env=env)
    assert 'only on a Mac; use the device "auto" or "cpu"' in result.stderr


def test_the_completion_keeps_to_what_a_macs_bash_can_do():
    code = re.sub(r"#.*", "", (ROOT / "client/cli/completions/aneb.bash").read_text())
    assert not re.search(r"mapfile|readarray|compopt|(declare|local) -[Ang]|,,|\^\^|&>>|;&", code)
    # Bash 3.2 joins a slice of an array into one word unless IFS has a space.
    assert not ("IFS" in code and "[@]:" in code)


def test_bash_completes_commands_options_and_values():
    cases = {
        "st": ["status", "stop"],
        "--socket s cache pr": ["prune"],
        "bench m --de": ["--depth", "--device"],
        "run --device = c": ["cpu"],
        "run --device=c": ["cpu"],  # Bash 3.2 leaves this one word.
        "run --device=cpu --prec": ["--precision"],
        "run -o st": [],
    }
    for words, expected in cases.items():
        script = f"""source "$1"; COMP_WORDS=(aneb {words}); COMP_CWORD={len(words.split())}
                     _aneb "$2"; echo "${{COMPREPLY[*]}}" """
        command = [
            "bash",
            "-c",
            script,
            "-",
            ROOT / "client/cli/completions/aneb.bash",
            BIN / "aneb",
        ]
        assert subprocess.check_output(command, text=True, env=AS_BASH_3).split() == expected
