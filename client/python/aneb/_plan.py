"""Plans: models with their ports bound to surfaces, evaluated with no copy and one round trip."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Mapping, Sequence
from ctypes import c_uint64, c_void_p
from typing import NamedTuple

from ._errors import InvalidArgument, c_text
from ._library import Binding, Step, array_of, library
from ._session import Handle, Session
from ._surface import Surface

_NANOSECONDS = 1e9


class Timing(NamedTuple):
    """Seconds that an eval waited for the device, and seconds that it ran."""

    queue: float
    run: float


class Plan:
    """Steps that run in order on one device. It lasts as long as its session."""

    def __init__(
        self, session: Session, steps: Sequence[tuple[Handle, Mapping[str, Surface]]]
    ) -> None:
        c_steps = []
        for model, bindings in steps:
            pairs = [Binding(c_text(name), each._handle.pointer) for name, each in bindings.items()]
            c_steps.append(Step(model.pointer, array_of(Binding, pairs), len(pairs)))
        self._handle = session.create(
            library.aneb_plan_create, library.aneb_plan_free, array_of(Step, c_steps), len(steps)
        )
        self._argument = c_void_p.from_param(self._handle.pointer.value)
        info = library.aneb_plan_get_info(self._handle.pointer)[0]
        #: For each step, whether the worker must copy any of its tensors.
        self.step_copies: list[bool] = info.step_copies[: info.step_count]

    def run(self, deadline: float | None = None) -> Timing:
        """Evaluates once. If it cannot start within `deadline` seconds, the code is "expired"."""
        if deadline is not None and not 0 < deadline < _NANOSECONDS:
            raise InvalidArgument(f"the deadline is {deadline}, but must be positive seconds")
        deadline_ns = math.ceil(deadline * _NANOSECONDS) if deadline else 0
        session = self._handle.session
        with session.lock:
            if session.unsettled:
                session.settle()
            session.evaluate(self._argument, c_uint64.from_param(deadline_ns))
            done = session.completion
            return Timing(done.queue_ns / _NANOSECONDS, done.run_ns / _NANOSECONDS)

    async def run_async(self, deadline: float | None = None) -> Timing:
        return await asyncio.to_thread(self.run, deadline)
