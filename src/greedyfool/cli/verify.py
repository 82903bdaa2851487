"""`greedyfool verify`."""

from argparse import Namespace

from greedyfool.cli.attack import flags_for
from greedyfool.cli.terminal import show, show_json
from greedyfool.models.base import ModelOptions
from greedyfool.runs.class_files import read_classes
from greedyfool.runs.records import Run
from greedyfool.runs.verify import model_of, verify


def run(arguments: Namespace) -> int:
    stored, given = Run(arguments.folder), flags_for(ModelOptions, arguments)
    if "classes" in given:
        given["classes"] = read_classes(given["classes"], [])
    checked, faults = 0, []
    for record, fault in verify(stored, model_of(stored, arguments.model, given)):
        checked += 1
        if fault is not None:
            faults.append({"file": record.adversarial, "source": record.source, "fault": fault})
    if arguments.json:
        show_json({"checked": checked, "held": checked - len(faults), "faults": faults})
    else:
        for entry in faults:
            show(f"{entry['file']}: {entry['fault']}")
        show(f"{checked - len(faults):,} of {checked:,} saved results hold.")
    return int(bool(faults))
