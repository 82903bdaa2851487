"""Every command's flags. Nothing heavy is imported here, so that `--help` is instant."""

from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any, Literal, NoReturn, get_args, get_origin

import greedyfool
from greedyfool.audits.gate import Gate
from greedyfool.audits.options import InputOptions, ScaleOptions
from greedyfool.core.options import Option
from greedyfool.engine.settings import JUDGING_CODE, Settings
from greedyfool.models.options import ModelOptions

_MODEL = "cifar10-densenet, cifar10-small, x.onnx, x.pt2, timm:NAME, hf:NAME, file.py:object or a URL"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"greedyfool {greedyfool.__version__}")
        parser.exit()


def shard(text: str) -> tuple[int, int]:
    part, parts = map(int, text.split("/"))
    if not 1 <= part <= parts:
        raise ArgumentTypeError("a shard is written 2/8, and counted from 1")
    return part, parts


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="greedyfool", description=greedyfool.__doc__)
    parser.add_argument("--version", action=_Version, nargs=0, default=SUPPRESS, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, description: str) -> ArgumentParser:
        return commands.add_parser(name, help=description, description=description)

    demo = command("demo", "fool the bundled DenseNet with a photo of a cat")
    demo.add_argument("--out", type=Path, default=Path("greedyfool-demo"), metavar="DIR")
    _attack(command("attack", "audit a model on images; run it again to go on after a stop"))

    score = command("score", "measure how visible a change is")
    score.add_argument("benign", type=Path)
    score.add_argument("changed", type=Path)
    score.add_argument("--judges", action="store_true", help="SSIM, CIEDE2000 and FLIP even past 2 changed megapixels")
    _json_flag(score)

    verify = command("verify", "classify a run's saved files again; exit 1 if one does not hold")
    verify.add_argument("folder", type=Path, metavar="DIR")
    verify.add_argument("--model", help="needed if loading the run's model would run code or call a URL")
    _flags(verify, "model", ModelOptions.declared())
    _flags(verify, "the run's own code", [each for each in Settings.declared() if each.name in JUDGING_CODE])
    _json_flag(verify)

    report = command("report", "write a run's report.html, results.csv and summary.json again")
    report.add_argument("folder", type=Path, metavar="DIR")
    _output_flags(report)

    export = command("export", "copy a run's results into class folders, by their true labels, to train on")
    export.add_argument("folder", type=Path, metavar="RUN")
    export.add_argument("--out", required=True, type=Path, metavar="DIR")

    _compare(command("compare", "set methods, or finished runs, side by side"))
    _reproduce(command("reproduce", "repeat the paper's experiments, and set each claim beside the result"))
    _study(command("study", "the paper's experiment with people"))
    return parser


def _attack(parser: ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGES", help="files or folders")
    parser.add_argument("--model", required=True, help=_MODEL)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    _audit_flags(parser)
    _output_flags(parser)


def _compare(parser: ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", type=Path, metavar="INPUTS", help="runs' folders or, with --model, images")
    parser.add_argument("--model", help=_MODEL)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--methods", nargs="+", default=[], metavar="NAME", help="the first is the reference")
    made = "images by another tool, named like the inputs, to verify and score"
    parser.add_argument("--ready-made", nargs="+", type=Path, default=[], metavar="DIR", help=made)
    parser.add_argument("--fail-if-worse", action="store_true", help="exit 1 if a later run is worse than the first")
    _audit_flags(parser, without=["method"])
    _json_flag(parser)


def _reproduce(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, type=Path, metavar="DIR")
    add("--cifar10", required=True, type=Path, metavar="PATH", help="an official archive, or class folders")
    add("--imagenet", type=Path, metavar="DIR", help="photos, in class folders or with a labels.csv")
    add("--size", choices=("quick", "medium", "paper"), default="quick", help="minutes, two hours, or a GPU's job")
    add("--people", type=Path, metavar="DIR", help="the Study folder of Göpfert and others, to test the measures on")
    add("--shard", type=shard, default=(1, 1), metavar="I/N", help="do every Nth run, starting with the Ith")
    add("--workers", type=int, metavar="N")


def _study(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    create = actions.add_parser("create", help="build the stimuli from runs made with --target all")
    create.add_argument("runs", nargs="+", type=Path, metavar="RUN")
    create.add_argument("--out", required=True, type=Path, metavar="DIR")
    create.add_argument("--images", type=int, default=15, metavar="N", help="default: 15")
    create.add_argument("--seed", type=int, default=0, metavar="N")
    serve = actions.add_parser("serve", help="run the web app")
    serve.add_argument("folder", type=Path, metavar="DIR")
    serve.add_argument("--host", default="127.0.0.1", help="default: this machine only")
    serve.add_argument("--port", type=int, default=8000)
    analyse = actions.add_parser("analyse", aliases=["analyze"], help="write Figure 6, the correlations and a CSV")
    analyse.add_argument("folder", type=Path, metavar="DIR")
    _json_flag(analyse)


def _audit_flags(parser: ArgumentParser, without: Container[str] = ()) -> None:
    for title, group in (
        ("inputs", InputOptions),
        ("search", Settings),
        ("scale", ScaleOptions),
        ("model", ModelOptions),
    ):
        _flags(parser, title, [each for each in group.declared() if each.name not in without])


def _output_flags(parser: ArgumentParser) -> None:
    _flags(parser, "gate", Gate.declared())
    _json_flag(parser)


def _flags(parser: ArgumentParser, title: str, options: Iterable[Option]) -> None:
    """A flag for each setting. It is absent from the arguments unless given, so the default is the library's."""
    add = parser.add_argument_group(title, argument_default=SUPPRESS).add_argument
    for each in (each for each in options if each.help is not None):
        kind: Any = str if each.code or each.parse else each.kind
        while get_origin(kind) not in (None, Literal):  # to the first type within Optional and Annotated
            kind = get_args(kind)[0]
        if kind is bool:
            add(each.flag, action="store_true", help=each.help)
        elif choices := get_args(kind):
            add(each.flag, type=int if isinstance(choices[0], int) else str.lower, choices=choices, help=each.help)
        else:
            add(each.flag, type=each.parse or kind, metavar=each.metavar, help=each.help)


def keywords(arguments: Namespace) -> dict[str, Any]:
    """The flags as keywords of the command's function."""
    return {name: value for name, value in vars(arguments).items() if name not in ("command", "json", "fail_if_worse")}


def _json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
