"""As much of Storm's multilang protocol as a simple spout or bolt needs."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

Values = list[Any]

# Messages keep the real standard output to themselves, so print() goes to the log.
_pipe = sys.stdout
sys.stdout = sys.stderr


def run_spout(read: Callable[[dict[str, Any]], Iterator[Values]]) -> None:
    """Emits what `read(settings)` yields, and emits again each tuple that fails."""
    tuples = enumerate(read(_shake_hands()), start=1)
    pending: dict[int, Values] = {}
    while message := _receive():
        command = message["command"]
        if command == "ack":
            del pending[message["id"]]
        elif command == "fail":
            _emit(pending[message["id"]], id=message["id"])
        elif command == "next":
            if upcoming := next(tuples, None):
                number, values = upcoming
                pending[number] = values
                _emit(values, id=number)
            else:
                _send(command="finish")
        _send(command="sync")


def run_bolt(process: Callable[..., Iterable[Values]]) -> None:
    """Emits what `process(*values)` yields for each tuple, and acks it.

    An exception ends this process. Gale then fails the tuple and starts another.
    """
    _shake_hands()
    while message := _receive():
        if message["stream"] == "__heartbeat":
            _send(command="sync")
            continue
        if message["stream"] != "__tick":
            for values in process(*message["tuple"]):
                _emit(values, anchors=[message["id"]])
        _send(command="ack", id=message["id"])


def _shake_hands() -> dict[str, Any]:
    setup = _receive()
    Path(setup["pidDir"], str(os.getpid())).touch()
    _send(pid=os.getpid())
    return dict(setup["conf"])


def _emit(values: Values, **tracking: object) -> None:
    _send(command="emit", tuple=values, need_task_ids=False, **tracking)


def _send(**message: object) -> None:
    _pipe.write(json.dumps(message) + "\nend\n")


def _receive() -> dict[str, Any]:
    """The next message, or an empty one once the worker has gone."""
    _pipe.flush()
    text = b""
    for line in sys.stdin.buffer:
        if line == b"end\n":
            return dict(json.loads(text))
        text += line
    return {}
