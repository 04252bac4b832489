"""The system tests run once for each device: `pytest --device cpu`, then `--device ane`.

On Linux the second goes through the stand-in, and needs tests/standin/with-standin in front.
"""

import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest
from harness import CORPUS, ROOT, Daemon

sys.path.insert(0, str(ROOT / "tests" / "standin"))
from standin import Standin


def pytest_addoption(parser):
    parser.addoption("--device", choices=["cpu", "ane"], default="cpu")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    config.addinivalue_line("markers", "cpu_only: no device matters, or only the CPU can run it")
    config.addinivalue_line("markers", "ane_only: about the ane engine")
    config.addinivalue_line("markers", "linux_only: needs /proc or the like")
    config.addinivalue_line("markers", "own_socket: the daemon makes its socket, launchd or not")


def applies(item, device):
    on_linux = sys.platform == "linux"
    if item.get_closest_marker("linux_only") and not on_linux:
        return False
    if "standin" in item.fixturenames:
        return device == "ane" and on_linux
    return not item.get_closest_marker("ane_only" if device == "cpu" else "cpu_only")


def pytest_collection_modifyitems(config, items):
    device = config.getoption("--device")
    config.hook.pytest_deselected(items=[item for item in items if not applies(item, device)])
    items[:] = [item for item in items if applies(item, device)]


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("--device")


@pytest.fixture
def home():
    """A folder of the test's own, with a path short enough for a socket."""
    folder = Path(tempfile.mkdtemp(prefix="aneb-", dir="/tmp")).resolve()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def unstarted(home, device, monkeypatch, request):
    """A daemon for the test to start, with options of its own or through a client."""
    daemon = Daemon(home, device)
    if request.node.get_closest_marker("own_socket"):
        daemon.gets_its_socket = False
    for name, value in daemon.places.items():
        monkeypatch.setenv(name, value)
    yield daemon
    daemon.finish()


@pytest.fixture
def daemon(unstarted):
    return unstarted.start()


@pytest.fixture
def standin(unstarted):
    return Standin(Path(unstarted.places["ANEB_STANDIN_DIR"]))


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("the corpus of public models is not at ../shared/corpus")
    return CORPUS
