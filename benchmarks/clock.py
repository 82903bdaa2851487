"""Time a function, or the command."""

import subprocess
import sys
import time


def timed(function, *arguments, **keywords):
    started = time.perf_counter()
    value = function(*arguments, **keywords)
    return time.perf_counter() - started, value


def command(*arguments, status=0, **options):
    """Seconds, and peak megabytes. GNU time starts it, so that this process's memory is not counted."""
    call = ["time", "-f", "%e %M", sys.executable, "-m", "greedyfool", *map(str, arguments)]
    done = subprocess.run(call, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    seconds, kilobytes = done.stderr.split()[-2:]
    return float(seconds), round(int(kilobytes) / 1000)
