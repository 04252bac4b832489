"""Pictures for image ports, whose tensors are [1, channels, height, width] of levels to 255."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgument
from ._port import Port, as_array

_MODES = {"rgb": "RGB", "bgr": "RGB", "gray": "L", "gray_float": "F"}
_SAMPLES_A_LEVEL = 257  # Of a 16-bit picture.
_MOST_PIXELS = 100_000_000


def _is_pillow_image(value: object) -> bool:
    """Whoever has such an image has imported Pillow."""
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def _check_size(port: Port, width: int, height: int) -> None:
    wanted = (port.shape[-1], port.shape[-2])
    if width * height > _MOST_PIXELS or not (port.flexible or (width, height) == wanted):
        raise InvalidArgument(
            f'"{port.name}" takes an image of {wanted[0]}x{wanted[1]} pixels, but this is '
            f"{width}x{height}; pass image.resize({wanted})"
        )


def _levels_of(image: Any, color: str) -> NDArray[Any]:
    if not image.mode.startswith("I;16"):
        # Pillow warns if a palette with transparency goes straight to a mode without.
        image = image.convert("RGBA") if image.mode == "P" else image
        return np.asarray(image.convert(_MODES[color]))
    levels = np.asarray(image) / _SAMPLES_A_LEVEL  # Pillow's own conversion would clip them.
    return np.asarray(levels if color == "gray_float" else np.rint(levels))


def image_to_tensor(port: Port, color: str, value: Any) -> NDArray[Any]:
    """Takes a Pillow image, an array of [height, width] or [height, width, RGB], or the tensor."""
    if _is_pillow_image(value):
        _check_size(port, *value.size)  # Before the pixels, which Pillow has yet to decode.
        levels = _levels_of(value, color)
    else:
        levels = as_array(f'"{port.name}"', value)
    is_colour = color in ("rgb", "bgr")
    if levels.ndim == 2:
        levels = np.repeat(levels[..., None], 3 if is_colour else 1, axis=2)
    if levels.ndim != 3 or levels.shape[2] != (3 if is_colour else 1):
        return levels
    _check_size(port, levels.shape[1], levels.shape[0])
    planes = levels.transpose(2, 0, 1)
    return (planes[::-1] if color == "bgr" else planes)[None]


def image_from_tensor(color: str, tensor: NDArray[Any]) -> Any:
    """A Pillow image, in RGBA if it has colour; or without Pillow, the array of that image."""
    if tensor.ndim != 4 or tensor.shape[:2] not in ((1, 1), (1, 3)):
        return tensor
    planes = tensor[0, ::-1] if color == "bgr" else tensor[0]
    planes = planes.astype(np.float32)
    if color != "gray_float":
        planes = np.floor(np.nan_to_num(planes).clip(0, 255) + 0.5).astype(np.uint8)
    opaque = np.full_like(planes[0], 255)
    levels = planes[0] if len(planes) == 1 else np.stack([*planes, opaque], axis=2)
    try:
        from PIL import Image
    except ImportError:
        return levels
    return Image.fromarray(levels)
