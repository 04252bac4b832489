"""Points Python, here and in child processes, at the package and libraries of the build in test."""

import os
import re
import sys

import pytest
from harness import BUILD, ROOT

SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"
BRIDGE = BUILD / f"lib/libane_bridge{SUFFIX}"
PACKAGE = str(ROOT / "client/python")

os.environ["ANEB_LIBRARY"] = str(BUILD / f"lib/libaneb{SUFFIX}")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [PACKAGE, os.environ.get("PYTHONPATH")]))
sys.path.insert(0, PACKAGE)

SANITIZED = re.search(r"^ANEB_SANITIZE:STRING=\w", (BUILD / "CMakeCache.txt").read_text(), re.M)
LOADABLE = not SANITIZED or "san.so" in os.environ.get("LD_PRELOAD", "")
NOT_LOADABLE = "Python loads a sanitized library only with the sanitizer in LD_PRELOAD"


def import_aneb():
    """Skips the calling module if that cannot work."""
    if not LOADABLE:
        pytest.skip(NOT_LOADABLE, allow_module_level=True)
    import aneb

    return aneb
