"""Lets code that wants to call a model, such as a library's optimiser, run as a generator attack."""

import threading
from collections.abc import Callable
from functools import wraps
from queue import SimpleQueue
from typing import TypeAlias

from greedyfool.attacks.task import Attack, Search, Task
from greedyfool.core.edits import Edits, Reply

Ask: TypeAlias = Callable[[Edits], Reply]


class _Ended(BaseException):
    """Unwinds the function when the engine ends its search. `except Exception` does not catch it."""


def calling(function: Callable[[Task, Ask], object]) -> Attack:
    """Turn `function(task, ask)` into an attack. It runs in a thread of its own, in turns with the engine."""

    @wraps(function)
    def attack(task: Task) -> Search:
        requests: SimpleQueue[Edits | BaseException | None] = SimpleQueue()
        replies: SimpleQueue[Reply | None] = SimpleQueue()

        def ask(edits: Edits) -> Reply:
            requests.put(edits)
            if (reply := replies.get()) is None:
                raise _Ended
            return reply

        def work() -> None:
            try:
                function(task, ask)
                requests.put(None)
            except BaseException as error:
                requests.put(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            while (request := requests.get()) is not None:
                if isinstance(request, BaseException):
                    raise request
                replies.put((yield request))
        finally:
            replies.put(None)
        return None

    return attack
