"""A classifier and a detector, exported as their users would, on photos.

Usage: compare_pictures.py [--standin]

The classifier must give PyTorch's labels. The detector must give the boxes that a suppression in
NumPy picks from the outputs of its network alone. With seeded weights, the boxes mean nothing.
The photos come with Ultralytics.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import engines
import numpy as np
import torch
from PIL import Image
from pretrained import FOLDER

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "build/ultralytics"), str(ROOT / "tests/system")]
os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(FOLDER))

from suppression import suppress  # noqa: E402

PHOTOS = sorted((ROOT / "build/ultralytics/ultralytics/assets").glob("*.jpg"))
LEAST_ANE_SHARE = 0.95
CLASSIFIER_SIZE, DETECTOR_SIZE = 224, 160
CONFIDENCE, OVERLAP = 0.5, 0.45


def resized(photo: Path, size: int) -> Image.Image:
    return Image.open(photo).resize((size, size), Image.Resampling.BILINEAR)


def as_batch(image: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.asarray(image) / np.float32(255)).permute(2, 0, 1)[None]


def classifier() -> tuple[Path, list[str]]:
    """ResNet-50's package, and PyTorch's label for each photo."""
    import coremltools as ct
    import timm
    from torchvision.transforms import Normalize

    network = timm.create_model("resnet50.a1_in1k", pretrained=True)
    normalise = Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    module = torch.nn.Sequential(normalise, network, torch.nn.Softmax(1)).eval()
    labels = list(timm.data.ImageNetInfo().label_descriptions())
    batches = [as_batch(resized(photo, CLASSIFIER_SIZE)) for photo in PHOTOS]
    package = FOLDER / "resnet50" / "classifier.mlpackage"
    if not package.exists():
        ct.convert(
            torch.jit.trace(module, batches[0], check_trace=False),
            inputs=[ct.ImageType("image", batches[0].shape, scale=1 / 255)],
            classifier_config=ct.ClassifierConfig(labels),
            skip_model_load=True,
        ).save(package)
    return package, [labels[int(module(batch).argmax())] for batch in batches]


def label_from_command(engine: engines.Engine, package: Path, *arguments: str) -> str:
    command = [ROOT / "build/bin/aneb", "run", package, "--device", engine.device, "--json"]
    output = subprocess.check_output([*command, "--socket", f"{engine.folder}/socket", *arguments])
    label: str = json.loads(output)["outputs"][0]["labels"][0]["label"]
    return label


def compare_classifier(engine: engines.Engine, package: Path, expected: list[str]) -> bool:
    is_met = True
    with engine.client.load(package, engine.device) as model, tempfile.TemporaryDirectory() as home:
        for photo, label in zip(PHOTOS, expected):
            image = resized(photo, CLASSIFIER_SIZE)
            image.save(f"{home}/photo.png")
            found = [
                model.predict({"image": image})["classLabel"],
                label_from_command(engine, package, "-i", f"image={home}/photo.png"),
                label_from_command(engine, package, "-i", f"image={photo}", "--resize"),
            ]
            print(f"{engine.name} resnet50 {photo.name}: {found}; PyTorch says {label!r}")
            is_met &= found == [label] * len(found)
        return verdict(engine, "resnet50", model, is_met)


def spread_scores(layer: Any, _: Any, logits: torch.Tensor) -> None:
    """With its first weights, no box would come near the threshold."""
    layer.weight /= (logits - layer.bias[:, None, None]).std()
    layer.bias.fill_(-3)


def export_detector(package: Path) -> None:
    from ultralytics import YOLO

    torch.manual_seed(0)
    yolo = YOLO("yolo11n.yaml")
    batch = as_batch(resized(PHOTOS[0], DETECTOR_SIZE))
    with torch.no_grad():
        # With its first statistics, the network would give the same for every place.
        for layer in yolo.model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum, layer.eps = 1.0, 0.01
        last_layers = [branch[-1] for branch in yolo.model.model[-1].cv3]
        hooks = [layer.register_forward_hook(spread_scores) for layer in last_layers]
        yolo.model.train()(batch)
        for hook in hooks:
            hook.remove()
    package.parent.mkdir(parents=True, exist_ok=True)
    yolo.model.eval().pt_path = str(package.with_suffix(".pt"))
    yolo.export(format="coreml", nms=True, imgsz=DETECTOR_SIZE, conf=CONFIDENCE, iou=OVERLAP)


def detector() -> tuple[Path, Path]:
    """YOLO11n's package, and one with its first stage alone."""
    from coremltools.proto import Model_pb2

    package, network = (FOLDER / f"yolo11n/{name}.mlpackage" for name in ("detector", "network"))
    if not package.exists():
        export_detector(package)
    shutil.copytree(package, network, dirs_exist_ok=True)
    (file,) = network.rglob("*.mlmodel")
    file.write_bytes(
        Model_pb2.Model.FromString(file.read_bytes()).pipeline.models[0].SerializeToString()
    )
    return package, network


def compare_detector(engine: engines.Engine, package: Path, network: Path) -> bool:
    image = resized(PHOTOS[0], DETECTOR_SIZE)
    with engine.client.load(network, engine.device) as model:
        scores, boxes = model.predict({"image": image}).values()
    is_met = True
    with engine.client.load(package, engine.device) as model:
        for given in {}, {"iouThreshold": 0.1, "confidenceThreshold": 0.9}:
            overlap, confidence = given.values() or (OVERLAP, CONFIDENCE)
            kept = suppress(boxes, scores, overlap, confidence, per_class=True)
            found = model.predict({"image": image, **given})
            print(
                f"{engine.name} yolo11n {given}: {len(found['coordinates'])} boxes; "
                f"the reference keeps {len(kept)} of {len(boxes)}"
            )
            is_met &= 0 < len(kept) < (scores.max(axis=1) >= confidence).sum()
            is_met &= np.array_equal(found["coordinates"], boxes[kept])
            is_met &= np.array_equal(found["confidence"], scores[kept])
        return verdict(engine, "yolo11n", model, is_met)


def verdict(engine: engines.Engine, name: str, model: Any, is_right: bool) -> bool:
    is_met = is_right and (engine.device == "cpu" or model.ane_share >= LEAST_ANE_SHARE)
    parts = ", ".join(part["device"] for part in model.parts)
    outcome = "met" if is_met else "MISSED"
    print(
        f"{engine.name} {name}: {model.ane_share:.2%} on the ANE ({parts}): {outcome}", flush=True
    )
    return bool(is_met)


def main() -> int:
    resnet, yolo = classifier(), detector()
    with engines.started("--standin" in sys.argv) as all_engines:
        results = [compare_classifier(engine, *resnet) for engine in all_engines]
        results += [compare_detector(engine, *yolo) for engine in all_engines]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
