"""A run's summary in plain words: what was found, and what to do about it."""

from collections.abc import Mapping
from typing import Any

from greedyfool.core.words import counted, number
from greedyfool.report.pages import percent, whole_percent, with_interval
from greedyfool.storage.records import Manifest

Summary = Mapping[str, Any]


def finding(summary: Summary) -> str:
    clean, held = summary["clean_accuracy"], summary["attacked_accuracy"]
    if held is None:
        return "No image could be attacked."
    photos = counted(held["of"], "photo")
    opening = f"Right on {whole_percent(clean['value'])} of {photos}." if clean else ""
    if not summary["attacked"]:
        return f"{opening} No image could be attacked: the model already gets {held['of']:,} wrong.".lstrip()
    changes = "changes that people do not notice" + ", aimed at a chosen class" * bool(summary["targeted"])
    overall = summary["accuracy_under_any_change"]
    if clean:
        sentences = [opening, f"With {changes}: {whole_percent(held['value'])}."]
    else:
        sentences = [f"With {changes}, the model keeps its answer on {whole_percent(held['value'])} of {photos}."]
    if overall["hits"] < held["hits"]:
        sentences.append(f"With visible changes too: {whole_percent(overall['value'])}.")
    if uploads := summary["survives_uploads"]:
        sentences.append(f"The changes hold through {whole_percent(uploads['value'])} of uploads.")
    if held["hits"] and not _seeks_invisible(summary):
        sentences.append(f"The method {summary['method']} is not made to find invisible changes.")
    return " ".join([*sentences, _effort(summary)])


def _seeks_invisible(summary: Summary) -> bool:
    return summary["method"].removesuffix(" with gradients") in ("invisible", "smooth")


def _effort(summary: Summary) -> str:
    queries = summary["queries"]
    if not summary["fooled"]:
        return f"A change that fools the model was not found within {queries['most_without_success']:,.0f} queries."
    who = "someone with the model's weights" if queries["with_gradients"] else "an outsider"
    if (usual := queries["to_invisible"] and queries["to_invisible"]["value"]) is not None:
        return f"{who.capitalize()} needs about {_queries(usual)} a photo."
    if summary["invisible"]:
        return (
            f"Where an invisible change was found, {who} needed about {_queries(queries['to_invisible_where_found'])}."
        )
    kind = "a visible" if summary["visible"] else "a"
    return f"For {kind} change, {who} needs about {_queries(queries['median_first_success'])} a photo."


def _queries(count: float | None) -> str:
    rounded = float(f"{round(count or 1):.2g}")
    return f"{rounded:,.0f} {'query' if rounded == 1 else 'queries'}"


def next_steps(summary: Summary, manifest: Manifest) -> list[tuple[str, str]]:
    """Each is a short instruction and its reason. Text between backticks is code."""
    clean, held, queries = summary["clean_accuracy"], summary["attacked_accuracy"], summary["queries"]
    settings, fooled = manifest.settings, bool(summary["invisible"])
    holding = bool(held and held["hits"] and held["value"] > 0.1)
    weak = not _seeks_invisible(summary) and summary["accuracy_by_linf"] is None
    steps = [
        (summary["unfinished"], "Finish the run.", "The same command goes on where it stopped."),
        (summary["error"], "Fix the images in error.", "Then run the same command: it does only those."),
        (
            clean and clean["high"] < 0.5,
            "Check the labels and the preprocessing.",
            "The model is wrong on most photos before any attack.",
        ),
        (
            holding and weak,
            "Run the default method before you trust this figure.",
            f"`{settings['method']}` is not made to find invisible changes, and `--method invisible` is.",
        ),
        (
            holding and not weak and not queries["with_gradients"],
            "Try harder before you trust this figure.",
            "This search saw only the model's answers. `--gradients`, if you have its weights, or a larger `--budget` "
            "may fool more photos.",
        ),
        (
            fooled,
            "Do not let this model decide alone on photos from anyone who gains by a wrong answer.",
            "Looking at the photo will not catch the change, so back the answer with other evidence.",
        ),
        (
            fooled and not queries["with_gradients"] and manifest.checks.scores != "labels only",
            "Give outsiders less to work with.",
            "Returning only the label, and limiting queries, makes this attack cost more. It does not stop it.",
        ),
        (
            fooled and not (settings["survive_upload"] or settings["survive_jpeg"] or settings["transform"]),
            "Test through an upload, if that is how photos reach the model.",
            "Resizing and JPEG undo many of these results. An attacker can allow for that, as `--survive-upload` does.",
        ),
        (
            fooled,
            "Train against the attack, and audit again.",
            "After adversarial training, `greedyfool compare BEFORE AFTER` says whether the model got better.",
        ),
        (
            holding and clean,
            "Keep what you have.",
            "In CI, `--min-accuracy` fails a model whose accuracy under invisible changes falls below a share you set.",
        ),
        (not clean and held, "Add labels.", "With class folders or `--labels`, the report gives accuracies."),
        (
            held and held["high"] - held["low"] > 0.2,
            "Test more photos.",
            "The intervals are wide. With 100 photos they reach at most 10 points to either side.",
        ),
    ]
    return [(step, reason) for applies, step, reason in steps if applies]


def headline_rows(summary: Summary) -> list[tuple[str, str]]:
    """What both the terminal and the page list."""
    queries, uploads = summary["queries"], summary["survives_uploads"]
    visible = f" ({summary['visible']:,} of them visibly)" * bool(summary["visible"])
    counts = [
        f"{summary[key]:,} {words}"
        for key, words in (
            ("fooled", f"fooled{visible}"),
            ("not_found", "not found"),
            ("already_misclassified", "already misclassified"),
            ("error", "in error"),
            ("unfinished", "unfinished"),
        )
        if summary[key]
    ]
    kept = "Accuracy" if summary["clean_accuracy"] else "Answers kept"
    sizes = ", ".join(f"{size['width']} × {size['height']}" for size in summary["sizes"][:3])
    rows = [
        ("Images", ", ".join(counts)),
        ("Passed over", ", ".join(counted(each["count"], each["kind"]) for each in summary["passed_over"])),
        (
            "Clean accuracy",
            with_interval(summary["clean_accuracy"], percent) if summary["clean_accuracy"] else "unknown",
        ),
        (f"{kept} under invisible changes", with_interval(summary["attacked_accuracy"], percent)),
        *(
            (f"{kept} at L∞ {bound}/255", with_interval(accuracy, percent))
            for bound, accuracy in (summary["accuracy_by_linf"] or {}).items()
        ),
        ("Success rate", with_interval(summary["success_rate"], percent)),
        ("Visibility, median", number(summary["medians"]["visibility"])),
        ("MulFactorLoss, median", number(summary["medians"]["mulfactor_loss"])),
        ("Queries, mean", number(queries["mean"])),
        ("Queries in all", f"{queries['total']:,} in {summary['seconds']:,.1f} s"),
        ("Of those, with a gradient", f"{queries['with_gradients']:,}" * bool(queries["with_gradients"])),
        ("Queries retried", f"{queries['retried']:,}" * bool(queries["retried"])),
        ("Searches cut short", f"{summary['cut_short']:,}" * bool(summary["cut_short"])),
        ("Saved at", sizes + " and other sizes" * (len(summary["sizes"]) > 3)),
        *((f"Survive JPEG {q}", f"{held['hits']:,} of {held['of']:,}") for q, held in summary["survives_jpeg"].items()),
        ("Survive other uploads", f"{uploads['hits']:,} of {uploads['of']:,} tries" if uploads else ""),
    ]
    return [row for row in rows if row[1]]
