"""What the comparisons run on: the CPU, or device auto on the stand-in as each target."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from unittest import mock

import aneb
from models_support import daemon

TARGETS = ["m2-macos14", "m2-macos27", "m4-macos27"]


@dataclass(frozen=True)
class Engine:
    name: str
    device: str
    client: aneb.Client
    folder: str  # The daemon's own.

    def second_opinion(self, model: aneb.Model, seconds: float) -> str | None:
        """It stays "pending" if the model's only eval had NaN or zeros for inputs."""
        deadline = time.monotonic() + seconds
        while True:
            entries = self.client.status()["models"]
            verdict: str | None = next(
                (entry["second_opinion"] for entry in entries if entry["id"] == model.id), None
            )
            if verdict != "pending" or time.monotonic() > deadline:
                return verdict
            time.sleep(0.005)


@contextlib.contextmanager
def started(on_standin: bool) -> Iterator[list[Engine]]:
    with contextlib.ExitStack() as stack:
        engines = []
        for name in TARGETS if on_standin else ["cpu"]:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="aneb-", dir="/tmp"))
            with mock.patch.dict(os.environ, ANEB_STANDIN=f"target={name}" if on_standin else ""):
                client = stack.enter_context(daemon(folder))
            engines.append(Engine(name, "auto" if on_standin else "cpu", client, folder))
        yield engines
