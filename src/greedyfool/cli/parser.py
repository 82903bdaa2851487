"""Every command's flags. Nothing heavy is imported here, so that `--help` is instant."""

from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any, NoReturn

import greedyfool
from greedyfool.attacks import METHODS

_MODEL = "cifar10-densenet, cifar10-small, x.onnx, x.pt2, timm:NAME, hf:NAME, file.py:object or a URL"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        print(f"greedyfool {greedyfool.__version__}")
        parser.exit()


def numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.strip("[]() ").replace(",", " ").split()))


def size(text: str) -> int | tuple[int, int]:
    width, by, height = text.lower().replace("×", "x").partition("x")
    return (int(height), int(width)) if by else int(width)


def shard(text: str) -> tuple[int, int]:
    part, parts = map(int, text.split("/"))
    if not 1 <= part <= parts:
        raise ArgumentTypeError("a shard is written 2/8, and counted from 1")
    return part, parts


def build_parser() -> ArgumentParser:
    parser = _Parser(prog="greedyfool", description=greedyfool.__doc__)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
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
    _model_flags(verify)
    _json_flag(verify)

    report = command("report", "write a run's report.html, results.csv and summary.json again")
    report.add_argument("folder", type=Path, metavar="DIR")
    _output_flags(report)

    _compare(command("compare", "set methods, or finished runs, side by side"))
    _reproduce(command("reproduce", "repeat the paper's experiments, and set each claim beside the result"))
    _study(command("study", "the paper's experiment with people"))
    return parser


def _attack(parser: ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", type=Path, metavar="IMAGES", help="files or folders")
    parser.add_argument("--model", required=True, help=_MODEL)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--method", default="sparse", metavar="NAME", help=f"{', '.join(METHODS)} or file.py:attack")
    _audit_flags(parser)
    _output_flags(parser)


def _compare(parser: ArgumentParser) -> None:
    parser.add_argument("images", nargs="+", type=Path, metavar="INPUTS", help="runs' folders or, with --model, images")
    parser.add_argument("--model", help=_MODEL)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--methods", nargs="+", default=[], metavar="NAME", help="the first is the reference")
    made = "images by another tool, named like the inputs, to verify and score"
    parser.add_argument("--ready-made", nargs="+", type=Path, default=[], metavar="DIR", help=made)
    _audit_flags(parser)
    _json_flag(parser)


def _reproduce(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, type=Path, metavar="DIR")
    add("--cifar10", required=True, type=Path, metavar="PATH", help="an official archive, or class folders")
    add("--imagenet", type=Path, metavar="DIR", help="photos, in class folders or with a labels.csv")
    add("--size", choices=("quick", "paper"), default="quick", help="quick takes minutes and gives no verdicts")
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


def _audit_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("inputs").add_argument
    add("--labels", metavar="FILE", help="a CSV with the columns file, label and optionally target; or none")
    add("--target", metavar="CLASS", help="a name or index, random, least-likely, all, column or none")
    add("--groups", type=Path, metavar="FILE", help="a line for each set of classes that may be taken for each other")
    add("--limit", type=int, metavar="N", help="attack a seeded sample of N images")
    add("--skip-checks", action="store_true", help="do not check accuracy and preprocessing first")

    add = parser.add_argument_group("search").add_argument
    add("--gradients", action="store_true", help="use a PyTorch model's gradients")
    add("--confidence", type=float, default=0.0, metavar="P", help="the least probability of the wrong answer")
    add("--budget", type=int, metavar="QUERIES", help="a hard ceiling for each image (default: 100,000)")
    add("--spend-all", action="store_true", help="use the whole budget, even when queries no longer pay")
    add("--time-limit", type=float, metavar="SECONDS", help="for each image")
    add("--seed", type=int, default=0, metavar="N")
    add("--full-size", action="store_true", help="save files of the original size, which fool through the resize")
    add("--survive-jpeg", type=int, metavar="Q", help="find a change that holds as a JPEG of this quality")

    add = parser.add_argument_group("scale").add_argument
    add("--workers", type=int, metavar="N", help="share the images between N processes")
    add("--ray", metavar="ADDRESS", help="share them over a Ray cluster")
    add("--max-queries", type=int, metavar="N", help="a ceiling for the whole run")
    _model_flags(parser)


def _model_flags(parser: ArgumentParser) -> None:
    """Each is a field of `ModelOptions`, and is absent unless given."""
    add = parser.add_argument_group("model", argument_default=SUPPRESS).add_argument
    add("--classes", metavar="FILE", help="one name a line; or imagenet, sorted (the folders in order) or a count")
    add("--size", type=size, metavar="PIXELS", help="the input's side, or WIDTHxHEIGHT")
    add("--range", type=numbers, metavar="LOW,HIGH", help="black and white (default: 0,1); write --range=-1,1")
    add("--mean", type=numbers, metavar="R,G,B", help="subtracted after --range")
    add("--std", type=numbers, metavar="R,G,B", help="divided by after --mean")
    add("--bgr", action="store_true", help="the model takes blue first")
    add("--channels", type=int, choices=(1, 3))
    add("--layout", type=str.lower, choices=("nchw", "nhwc"))
    add("--dtype", choices=("float32", "float16", "float64", "uint8", "int8"), help="of a served model's input")
    add("--scores", choices=("auto", "logits", "probabilities"))
    add("--input-name", metavar="NAME")
    add("--output-name", metavar="NAME")
    add("--backend", choices=("auto", "native"), help="native: do not convert the model to a faster runtime")
    add("--device", metavar="NAME", help="cpu, cuda, cuda:1… (default: a GPU if there is one)")
    add("--batch-size", type=int, metavar="N")
    add("--concurrency", type=int, metavar="N", help="batches in flight")
    add("--rate-limit", type=float, metavar="N", help="queries a second, over all workers")
    add("--timeout", type=float, metavar="SECONDS", help="of one request (default: 30)")
    add("--retries", type=int, metavar="N", help="of one request (default: 8)")


def _output_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("pipeline").add_argument
    add("--fail-below", type=float, metavar="LOSS", help="exit 1 if images are fooled below this MulFactorLoss")
    add("--tolerate", type=float, default=0.0, metavar="SHARE", help="the share that may be (default: 0)")
    _json_flag(parser)


def _json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
