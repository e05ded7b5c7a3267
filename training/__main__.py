"""python -m training: outline, train, export, calibrate, evaluate or reproduce; or all in order."""

import argparse
import json
import shutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import loky
import torch

from training.calibration import calibrate
from training.evaluation import PARTS, evaluate
from training.export import export
from training.loop import ON_GPU, Run
from training.outline import outline
from training.recipes import cardiomegaly, covid, gra, locator, segmenter, teacher

_TEACHER_MINUTES = 16
# In the order of training, with the minutes that `all` gives each.
_RECIPES: dict[str, tuple[Callable[[Run], None], float]] = {
    "locator": (locator.train, 40),
    "segmenter": (segmenter.train, 100),
    "gra": (gra.train, 1),
    "cnn": (cardiomegaly.train_cnn, 10),
    "mi_cnn_cardiomegaly": (cardiomegaly.train_mi_cnn, 10),
    "mi_cnn_covid": (covid.train, 20),
}


def _parser() -> argparse.ArgumentParser:
    folders = argparse.ArgumentParser(add_help=False)
    folders.add_argument("--data", type=Path, required=True, help="see docs/training.md")
    folders.add_argument("--models", type=Path, default=Path("models"))
    runs = argparse.ArgumentParser(add_help=False, parents=[folders])
    runs.add_argument("--runs", type=Path, default=Path("runs"), help="for corpus and checkpoints")
    runs.add_argument("--seed", type=int, default=0)
    runs.add_argument(
        "--workers",
        type=int,
        default=min(loky.cpu_count() - 1, 12) * ON_GPU,
        help="processes that prepare batches",
    )
    runs.add_argument("--leave-out", nargs="+", default=[], metavar="SOURCE", help="never train on")

    parser = argparse.ArgumentParser("python -m training")
    commands = parser.add_subparsers(dest="command", required=True)
    everything = commands.add_parser("all", parents=[runs], help="retrain everything, in order")
    everything.add_argument("--scale", type=float, default=1, help="multiplies every budget")
    commands.add_parser("outline", parents=[runs], help="build the corpus that training reads")
    teach = commands.add_parser("teach", parents=[runs], help="add soft labels to the corpus")
    for command in (everything, teach):
        command.add_argument("--fresh", action="store_true", help="not from the present weights")
    train = commands.add_parser("train", parents=[runs], help="train one network")
    train.add_argument("name", choices=_RECIPES)
    train.add_argument("--minutes", type=float, help="of core time")
    train.add_argument("--start-from", type=Path, help="weights to continue from")
    train.add_argument("--keep", action="store_true", help="copy the weights into --models")
    commands.add_parser("export", parents=[folders], help="rebuild and check the ONNX graphs")
    commands.add_parser("calibrate", parents=[folders], help="fit the fusions, limits and interval")
    measure = commands.add_parser("evaluate", parents=[folders], help="measure through HTTP")
    measure.add_argument("--split", choices=["val", "test"], default="test")
    measure.add_argument("--only", nargs="+", choices=PARTS)
    measure.add_argument(
        "--left-out", nargs="+", default=[], metavar="SOURCE", help="all its films"
    )
    reproduce = commands.add_parser("reproduce", parents=[runs], help="repeat a paper's results")
    reproduce.add_argument("name", choices=["gra", "cnn", "mi_cnn"])
    reproduce.add_argument("--minutes", type=float, default=10, help="for each network trained")
    return parser


def _run(given: argparse.Namespace, name: str, minutes: float, start_from: Path | None) -> Run:
    return Run(
        *(given.data, given.runs / name, minutes, given.seed, tuple(given.leave_out), start_from),
        models=given.models,
        corpus=given.runs / "corpus",
        workers=given.workers,
    )


def _teach(given: argparse.Namespace, scale: float = 1) -> None:
    present = None if given.fresh else given.models / "segmenter.safetensors"
    teacher.teach(_run(given, "teacher", _TEACHER_MINUTES * scale, present))


def _train_all(given: argparse.Namespace) -> None:
    outline(given.data, given.models, given.runs / "corpus")
    _teach(given, min(given.scale, 1))
    for name, (recipe, minutes) in _RECIPES.items():
        kept = given.models / f"{name}.safetensors"
        run = _run(given, name, minutes * given.scale, None if given.fresh else kept)
        recipe(run)
        shutil.copy(run.weights, kept)
        if name == "segmenter":  # the classifiers train on the crops that they will be served
            outline(given.data, given.models, given.runs / "corpus")
    export(given.data, given.models)
    calibrate(given.data, given.models)


def main() -> None:
    given = _parser().parse_args()
    torch.set_flush_denormal(True)  # faint gradients would otherwise slow a CPU severalfold
    match given.command:
        case "all":
            _train_all(given)
        case "outline":
            outline(given.data, given.models, given.runs / "corpus")
        case "teach":
            _teach(given)
        case "train":
            recipe, minutes = _RECIPES[given.name]
            run = _run(given, given.name, given.minutes or minutes, given.start_from)
            recipe(run)
            if given.keep:
                shutil.copy(run.weights, given.models / f"{given.name}.safetensors")
        case "export":
            export(given.data, given.models)
        case "calibrate":
            calibrate(given.data, given.models)
        case "evaluate":
            figures = evaluate(given.data, given.models, given.split, given.only, given.left_out)
            print(json.dumps(figures, indent=2))
        case "reproduce":
            paper = import_module(f"training.papers.{given.name}")
            run = _run(given, f"paper-{given.name}", given.minutes, None)
            print(json.dumps(paper.reproduce(run), indent=2))


if __name__ == "__main__":
    main()
