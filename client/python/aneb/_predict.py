"""`Model.predict`: a model's declared interface, with the values that coremltools uses for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgument, InvalidModel
from ._images import image_from_tensor, image_to_tensor
from ._port import Port

Interface = Mapping[str, Any]
Run = Callable[[dict[str, Any]], dict[str, NDArray[Any]]]


def _to_tensors(
    interface: Interface, ports: Mapping[str, Port], data: Mapping[str, Any]
) -> dict[str, Any]:
    tensors = dict(data)
    for feature in interface["inputs"]:
        port = ports.get(feature["port"])
        if port is None:
            continue
        given = tensors.get(port.name)
        if given is None and "default" in feature:
            tensors[port.name] = np.full(port.shape, float(feature["default"]))
        elif given is not None and feature["type"] == "image":
            tensors[port.name] = image_to_tensor(port, feature["color"], given)
    return tensors


def _rank(labels: list[Any], feature: Mapping[str, Any], tensor: NDArray[Any]) -> Any:
    if not labels or tensor.size != len(labels):
        raise InvalidModel(
            f"the model has {len(labels)} labels for {tensor.size} probabilities; "
            f'call it with run(), and read "{feature["port"]}"'
        )
    if feature["type"] == "label":
        return labels[int(tensor.argmax())]
    return dict(zip(labels, tensor.ravel().tolist()))


def _from_tensor(interface: Interface, feature: Mapping[str, Any], tensor: NDArray[Any]) -> Any:
    if feature["type"] in ("label", "probabilities"):
        return _rank(interface["labels"], feature, tensor)
    if feature["type"] == "image":
        return image_from_tensor(feature["color"], tensor)
    if feature["type"] == "number" and tensor.size == 1:
        return tensor.item()
    return widen(tensor.astype(feature.get("dtype", tensor.dtype), copy=False))


def widen(tensor: NDArray[Any]) -> NDArray[Any]:
    """coremltools never returns float16."""
    return tensor.astype(np.float32) if tensor.dtype == np.float16 else tensor


def predict_once(
    interface: Interface | None, ports: Mapping[str, Port], run: Run, data: object
) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        raise InvalidArgument(
            f"predict takes a dict, or a list of them, with the keys {', '.join(ports)}"
        )
    if interface is None:
        return {name: widen(tensor) for name, tensor in run(dict(data)).items()}
    tensors = run(_to_tensors(interface, ports, data))
    declared = {feature["port"] for feature in interface["outputs"]}
    return {
        **{name: widen(tensor) for name, tensor in tensors.items() if name not in declared},
        **{
            feature["name"]: _from_tensor(interface, feature, tensors[feature["port"]])
            for feature in interface["outputs"]
        },
    }
