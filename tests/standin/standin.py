"""Steers the stand-in frameworks, and reads their counters. README.md lists both."""

import shutil
import struct
from pathlib import Path

RECORD = struct.Struct("=24sq")


class Standin:
    """The stand-in of a daemon whose ANEB_STANDIN_DIR is `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._controls: dict[str, object] = {}

    def set(self, **controls: object) -> None:
        """Changes controls from the next call on. None unsets one."""
        self._controls.update(controls)
        lines = [f"{name}={value}\n" for name, value in self._controls.items() if value is not None]
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / "control.new"
        draft.write_text("".join(lines))
        draft.replace(self.folder / "control")

    def inject(self, call: str, fault: str, times: int = 1) -> None:
        """Has the next `times` calls of "compile", "load" or "eval" go wrong."""
        self.set(**{call: fault, f"{call}_times": self[f"{call}_faults"] + times})

    def forget_loads(self) -> None:
        self.set(forget=int(str(self._controls.get("forget", 0))) + 1)

    def drop_cache(self) -> None:
        shutil.rmtree(self.folder / "compiled")

    def compiled_copies(self) -> int:
        """The size of Apple's cache, self-tests included."""
        return len(list(self.folder.glob("compiled/*/model.mil")))

    def notes(self) -> list[str]:
        """Why it refused programs, and where it gave wrong numbers on purpose."""
        path = self.folder / "notes"
        return path.read_text().splitlines() if path.exists() else []

    def surfaces(self) -> list[int]:
        """The IOSurface IDs that the latest eval used."""
        return [value for name, value in self._records() if name == "surface" and value]

    def __getitem__(self, counter: str) -> int:
        records = dict(self._records())
        return records[counter] if records else 0

    def _records(self) -> list[tuple[str, int]]:
        path = self.folder / "counters"
        records = RECORD.iter_unpack(path.read_bytes() if path.exists() else b"")
        return [(name.rstrip(b"\0").decode(), value) for name, value in records if name[0]]
