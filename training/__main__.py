"""python -m training: train, export, calibrate, evaluate or reproduce."""

import argparse
import json
import shutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from training import train_cardiomegaly, train_covid, train_gra, train_segmenter
from training.loop import Run

_TRAINERS: dict[str, Callable[[Run], None]] = {
    "segmenter": train_segmenter.train,
    "gra": train_gra.train,
    "cnn": train_cardiomegaly.train_cnn,
    "mi_cnn_cardiomegaly": train_cardiomegaly.train_mi_cnn,
    "mi_cnn_covid": train_covid.train,
}


def _parser() -> argparse.ArgumentParser:
    folders = argparse.ArgumentParser(add_help=False)
    folders.add_argument(
        "--data", type=Path, required=True, help="see docs/training.md for the layout"
    )
    folders.add_argument("--models", type=Path, default=Path("models"))
    timed = argparse.ArgumentParser(add_help=False, parents=[folders])
    timed.add_argument("--minutes", type=float, default=10, help="for each network trained")
    timed.add_argument("--seed", type=int, default=0)
    timed.add_argument(
        "--run", type=Path, help="checkpoint folder (runs/NAME); a stopped run resumes from it"
    )

    parser = argparse.ArgumentParser("python -m training")
    commands = parser.add_subparsers(dest="command", required=True)
    train = commands.add_parser("train", parents=[timed], help="train one model")
    train.add_argument("name", choices=_TRAINERS)
    train.add_argument("--start-from", type=Path, help="weights to continue from")
    train.add_argument("--leave-out", metavar="SOURCE", help="train without this source")
    train.add_argument(
        "--keep", action="store_true", help="copy the weights into the models folder"
    )
    commands.add_parser("export", parents=[folders], help="rebuild and check the ONNX graphs")
    commands.add_parser("calibrate", parents=[folders], help="fit the fusion, limits and interval")
    evaluate = commands.add_parser(
        "evaluate", parents=[folders], help="measure through the HTTP service"
    )
    evaluate.add_argument("--split", choices=["val", "test"], default="test")
    evaluate.add_argument(
        "--only", nargs="+", choices=["ctr", "cardiomegaly", "covid", "guard", "steadiness"]
    )
    evaluate.add_argument(
        "--left-out", default="", metavar="SOURCE", help="report on all films of this source"
    )
    reproduce = commands.add_parser(
        "reproduce", parents=[timed], help="repeat a paper's experiments"
    )
    reproduce.add_argument("name", choices=["gra", "cnn", "mi_cnn"])
    return parser


def main() -> None:
    given = _parser().parse_args()
    if given.command in ("export", "calibrate"):
        getattr(import_module(f"training.{given.command}"), given.command)(given.data, given.models)
        return
    if given.command == "evaluate":
        from training.evaluation import evaluate

        print(
            json.dumps(
                evaluate(given.data, given.models, given.split, given.only, given.left_out),
                indent=2,
            )
        )
        return
    folder = given.run or Path("runs") / (
        given.name if given.command == "train" else f"paper-{given.name}"
    )
    run = Run(
        given.data,
        folder,
        given.minutes,
        given.seed,
        leave_out=getattr(given, "leave_out", None),
        start_from=getattr(given, "start_from", None),
        segmenter=given.models / "segmenter.safetensors",
    )
    if given.command == "reproduce":
        print(json.dumps(import_module(f"training.papers.{given.name}").reproduce(run), indent=2))
        return
    _TRAINERS[given.name](run)
    if given.keep:
        shutil.copy(run.weights, given.models / f"{given.name}.safetensors")


if __name__ == "__main__":
    main()
