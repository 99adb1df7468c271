"""What each subcommand does."""

import json
import sys
from argparse import Namespace
from pathlib import Path

import torch

from .calibrate import Int8Recipe, count_and_time, network_inputs, quantise
from .errors import InputError
from .export import export
from .fit import Duration
from .images import images_in
from .labels import Sample, read_labels
from .model import Model
from .runtime import OnnxModel
from .scores import Scores, table
from .seedling import evaluate as seedling
from .train import Recipe, train
from .wheat import evaluate as wheat

BATCH_AND_CROP = {"wheat": (48, 512), "seedling": (32, 256)}
CPU_BATCH = 8
RATE_FROM_NOTHING, RATE_FINE_TUNING = 4e-3, 5e-4


def _labels(path: Path, model: Model | OnnxModel) -> list[Sample]:
    return read_labels(path, boxes=model.metadata["task"] == "wheat")


def _scores(model: Model | OnnxModel, samples: list[Sample], side: int) -> Scores:
    if model.metadata["task"] == "wheat":
        return wheat.evaluate(model.predict, samples, float(model.metadata["threshold"]), side)
    return seedling.evaluate(model.predict, samples)


def _keep(source: Path, out: Path) -> None:
    if out.exists() and out.samefile(source):
        raise InputError(f"--out {out} would overwrite the model that it is made from")


def _show(scores: Scores, args: Namespace) -> None:
    print(json.dumps(scores) if args.json else table(scores))


def _recipe(args: Namespace, task: str, rate: float) -> Recipe:
    if args.device == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch sees no GPU")
    device = torch.device(args.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    batch, crop = BATCH_AND_CROP[task]
    return Recipe(
        duration=Duration(steps=args.steps) if args.steps else Duration(minutes=args.minutes),
        rate=args.rate or rate,
        batch=args.batch or (batch if device.type == "cuda" else CPU_BATCH),
        crop=args.crop or crop,
        device=device,
        compile=args.compile,
        backgrounds=images_in(args.backgrounds) if args.backgrounds else [],
    )


def _train(start: Model, rate: float, args: Namespace) -> None:
    task = start.metadata["task"]
    if task == "seedling":
        if args.metres_per_pixel:
            start.metadata["metres_per_pixel"] = str(args.metres_per_pixel)
        elif "metres_per_pixel" not in start.metadata:
            raise InputError("give the photographs' ground resolution, such as --metres-per-pixel 0.003")
    recipe, samples = _recipe(args, task, rate), _labels(args.labels, start)
    held_out = _labels(args.validate, start) if args.validate else None
    state_file = args.out.with_suffix(".state")
    if args.resume and not state_file.exists():
        raise InputError(f"--resume: there is no {state_file} to carry on from")
    if state_file.exists() and not args.resume:
        raise InputError(f"{state_file} holds an unfinished run: add --resume, or delete it to start again")
    args.out.parent.mkdir(parents=True, exist_ok=True)
    model = train(start, samples, recipe, state_file)
    model.save(args.out)
    state_file.unlink(missing_ok=True)
    print(f"wrote {args.out} after {model.metadata['steps']} steps on {recipe.device}", file=sys.stderr)
    if held_out:
        _show(_scores(model, held_out, args.side), args)


def train_command(args: Namespace) -> None:
    model = Model.untrained(args.network)
    if args.vgg16:
        model.load_vgg16(args.vgg16)
    _train(model, RATE_FINE_TUNING if args.vgg16 else RATE_FROM_NOTHING, args)


def fine_tune_command(args: Namespace) -> None:
    _train(Model.load(args.weights), RATE_FINE_TUNING, args)


def evaluate_command(args: Namespace) -> None:
    model = OnnxModel(args.model) if args.model.suffix.lower() == ".onnx" else Model.load(args.model)
    _show(_scores(model, _labels(args.labels, model), args.side), args)


def export_command(args: Namespace) -> None:
    model = Model.load(args.weights)
    _keep(args.weights, args.out)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    export(model, args.out)
    print(f"wrote {args.out}", file=sys.stderr)


def calibrate_command(args: Namespace) -> None:
    recipe, original = Int8Recipe.read(args.recipe), OnnxModel(args.model)
    _keep(args.model, args.out)
    held_out = _labels(args.validate, original) if args.validate else None
    inputs = network_inputs(original.metadata["task"], args.footage, recipe.inputs, args.side)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    quantise(args.model, args.out, inputs, recipe, cpu_only=args.cpu_only)
    print(f"wrote {args.out}, calibrated on {len(inputs)} inputs", file=sys.stderr)

    def figures(model: OnnxModel) -> dict[str, float]:
        labelled = _scores(model, held_out, args.side)["all"] if held_out else {}
        return count_and_time(model, inputs) | {
            k: labelled[k] for k in ("mae", "bias_percent", "ap50") if k in labelled
        }

    before, after = figures(original), figures(OnnxModel(args.out))
    change = {name: after[name] - before[name] for name in before}
    if before["footage_count"]:
        change["count_percent"] = 100 * change["footage_count"] / before["footage_count"]
    _show({"float": before, "int8": after, "change": change}, args)
