"""The parts of a model: which of its ops run where."""

from __future__ import annotations

from typing import Any, TypedDict

from ._library import DEVICES


class Part(TypedDict):
    """A run of a model's ops on one device, with the keys of `aneb compile --json`."""

    device: str
    ops: dict[str, int]
    flops: float
    reason: str | None
    op: str | None
    line: int | None


def read_parts(info: Any) -> list[Part]:
    """The parts of an aneb_model_info."""
    return [
        Part(
            device=DEVICES[part.device],
            ops={each[0].op.decode(): each[0].count for each in part.ops[: part.op_count]},
            flops=part.flops,
            reason=part.reason and part.reason.decode(errors="replace"),
            op=part.op and part.op.decode(),
            line=part.line or None,
        )
        for part in (pointer[0] for pointer in info.parts[: info.part_count])
    ]
