"""Ports, and the conversion of what users pass for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import InvalidArgument
from ._library import DTYPES, ROLES


@dataclass(frozen=True)
class Port:
    """An input, output or state of a model."""

    name: str
    role: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    flexible: bool
    device_strides: tuple[int, ...]
    device_bytes: int
    shape_port: str | None = None
    """For an output whose shape varies: the output that holds it. `shape` is then its room."""


def read_ports(owner: Any) -> list[Port]:
    """The ports of an aneb_model_info or an aneb_function."""
    ports = (owner.ports[index][0] for index in range(owner.port_count))
    return [
        Port(
            name=port.name.decode(),
            role=ROLES[port.role],
            dtype=np.dtype(DTYPES[port.dtype]),
            shape=tuple(port.shape[: port.rank]),
            flexible=port.flexible,
            device_strides=tuple(port.device_strides[: port.rank]) if port.device_strides else (),
            device_bytes=port.device_bytes,
            shape_port=port.shape_port and port.shape_port.decode(),
        )
        for port in ports
    ]


def as_array(name: str, value: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidArgument(f"{name} is not an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InvalidArgument(f"{name} must hold real numbers, but its dtype is {array.dtype}")
    return array


def _unfit(array: NDArray[Any], converted: NDArray[Any]) -> NDArray[np.bool_]:
    """Which values the conversion did more than round."""
    if converted.dtype.kind == "f":
        infinite = np.asarray(np.isinf(converted))
        return infinite & np.isfinite(array) if np.count_nonzero(infinite) else infinite
    return np.asarray((converted != array) | ((converted < 0) != (array < 0)))


def convert(name: str, value: ArrayLike, like: NDArray[Any]) -> NDArray[Any]:
    """`value` with the dtype of `like`, whose shape it must have."""
    array = as_array(name, value)
    if array.shape != like.shape:
        raise InvalidArgument(
            f"{name} must be {like.dtype} {list(like.shape)}, but its shape is {list(array.shape)}"
        )
    if array.dtype == like.dtype:
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(like.dtype)
    unfit = _unfit(array, converted)
    if np.count_nonzero(unfit):
        raise InvalidArgument(f"{name} is {like.dtype}, which cannot hold {array[unfit].flat[0]}")
    return converted
