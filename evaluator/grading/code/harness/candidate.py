"""Runs a sample's code, and answers calls. That code can change all this, so none of it is believed."""

import random
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .link import Link
from .values import Crossing, NotPlain

MODULE = "solution"  # not "__main__", so that a demonstration at the end of the code stays idle


def run(task: dict[str, Any], evaluator: Link, tests: Link) -> None:
    evaluator.close()
    random.seed(task["seed"])
    module = sys.modules[MODULE] = ModuleType(MODULE)
    try:
        exec(compile(task["program"], "<solution>", "exec", dont_inherit=True), vars(module))
        function = getattr(module, task["entry_point"])
        while True:
            tests.send(_answer(function, tests.receive(sys.maxsize)))
    except BaseException as error:
        tests.send({"broken": f"{type(error).__name__}: {error}"})
        while True:  # had we gone, the tests could not tell this from a crash
            tests.receive(sys.maxsize)


def _answer(function: Callable[..., Any], call: Any) -> dict[str, Any]:
    crossing = Crossing()
    arguments, keywords = crossing.read(call)
    before = crossing.snapshot()
    try:
        result = function(*arguments, **dict(keywords))
    except Exception as error:
        changes = crossing.write_changes(before)
        classes = [[kind.__module__, kind.__name__] for kind in type(error).__mro__]
        details = tuple(map(_plain, error.args)), {name: _plain(v) for name, v in vars(error).items()}
        return {"changes": changes, "value": crossing.write(details), "raised": classes}
    return {"changes": crossing.write_changes(before), "value": crossing.write(result)}


def _plain(detail: Any) -> Any:
    try:
        Crossing().write(detail)
    except NotPlain:
        return str(detail)
    return detail
