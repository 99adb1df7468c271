"""Train either network: its batches and loss, then the settings that make its count unbiased."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from .fit import Duration, Trainer
from .labels import Sample
from .model import Model
from .seedling import evaluate as seedling
from .seedling.loss import counting_loss
from .seedling.network import BcNet
from .seedling.views import Crops
from .wheat import evaluate as wheat
from .wheat.loss import detection_loss
from .wheat.network import WheatFasterYolo
from .wheat.views import Mosaics

MOST_IMAGES_FOR_BIAS = 400


@dataclass(frozen=True)
class Recipe:
    duration: Duration
    rate: float
    batch: int
    crop: int
    device: torch.device
    compile: bool = False
    backgrounds: list[Path] = field(default_factory=list)


def train(start: Model, samples: list[Sample], recipe: Recipe, state_file: Path) -> Model:
    """Train `start`, carrying on from `state_file` if it exists and saving to it along the way."""
    network = start.network.to(recipe.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    some = samples[:: len(samples) // MOST_IMAGES_FOR_BIAS + 1]
    plants = sum(len(sample.marks) for sample in some)
    if isinstance(network, WheatFasterYolo):
        mosaics = Mosaics(samples, recipe.backgrounds, recipe.device)
        model = _fit(start, wheat_loss(network, mosaics, recipe), recipe, state_file)
        threshold = wheat.unbiased_threshold(wheat.detect_all(model.predict, some, mosaics.photograph_side), plants)
        model.metadata |= {"threshold": f"{threshold:.3f}", "object_px": f"{mosaics.object_px:.0f}"}
    else:
        bare = [Sample(path, samples[0].marks[:0]) for path in recipe.backgrounds]
        crops = Crops(samples + bare, recipe.crop, recipe.device)
        model = _fit(start, seedling_loss(network, crops, recipe), recipe, state_file)
        assert isinstance(model.network, BcNet)
        if plants:
            model.network.scale_counts(plants / seedling.evaluate(model.predict, some)["all"]["counted"])
    return model


def _fit(start: Model, batch_loss: Callable[[Tensor], Tensor], recipe: Recipe, state_file: Path) -> Model:
    trainer = Trainer(start.network, batch_loss, state_file)
    if state_file.exists():
        trainer.resume()
    trainer.run(recipe.duration, recipe.rate)
    return Model(trainer.average, start.metadata | {"steps": str(trainer.steps)})


def _mixed_precision(device: torch.device) -> torch.autocast:
    # A CPU that has to emulate bfloat16 is slower in it than in float32.
    is_native = device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=is_native, cache_enabled=False)


def wheat_loss(network: WheatFasterYolo, mosaics: Mosaics, recipe: Recipe) -> Callable[[Tensor], Tensor]:
    draw = torch.compile(mosaics.batch, disable=not recipe.compile)
    forward = torch.compile(network.boxes_and_logits, disable=not recipe.compile)
    loss = torch.compile(detection_loss, disable=not recipe.compile)

    def batch_loss(progress: Tensor) -> Tensor:
        image, truth, valid = draw(recipe.batch, recipe.crop, progress)
        with _mixed_precision(recipe.device):
            boxes, logits = forward(image)
        return loss(boxes.transpose(1, 2), logits[:, 0], truth, valid, recipe.crop)

    return batch_loss


def seedling_loss(network: BcNet, crops: Crops, recipe: Recipe) -> Callable[[Tensor], Tensor]:
    draw = torch.compile(crops.batch, disable=not recipe.compile)
    forward = torch.compile(network.forward, disable=not recipe.compile)
    loss = torch.compile(counting_loss, disable=not recipe.compile)

    def batch_loss(progress: Tensor) -> Tensor:
        image, points = draw(recipe.batch, progress)
        with _mixed_precision(recipe.device):
            density = forward(image)
        return loss(density, points)

    return batch_loss
