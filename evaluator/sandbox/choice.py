"""Find the back ends that really isolate on this machine, by trying them."""

import os
import platform
import sys
from dataclasses import dataclass
from pathlib import Path

from evaluator.errors import EvaluatorFault, Refusal
from evaluator.sandbox import staging
from evaluator.sandbox.base import Sandbox
from evaluator.sandbox.bubblewrap import Bubblewrap
from evaluator.sandbox.landlock import Landlock

BACK_ENDS: dict[str, type[Bubblewrap | Landlock]] = {"bubblewrap": Bubblewrap, "landlock": Landlock}
ARCHITECTURES = ("x86_64", "aarch64")  # others multiplex socket calls, or order their arguments differently


@dataclass(frozen=True)
class Diagnosis:
    name: str
    usable: bool
    detail: str
    fix: str  # empty if usable


def choose_sandbox() -> Sandbox:
    """The first back end that passes the probe, or the one that EVALRECORD_SANDBOX names."""
    wanted = os.environ.get("EVALRECORD_SANDBOX", "").strip().lower()
    if wanted and wanted not in BACK_ENDS:
        raise Refusal(f"EVALRECORD_SANDBOX is {wanted!r}. Set it to {' or '.join(BACK_ENDS)}, or unset it.")
    problems = []
    for name in [wanted] if wanted else BACK_ENDS:
        try:
            return _tried(name)
        except (OSError, EvaluatorFault) as error:
            problems.append(f"for {name}, {BACK_ENDS[name].fix(str(error))} ({error})")
    raise Refusal(
        f"No sandbox isolates on this machine, so nothing can be run.\nFix: {'; or '.join(problems)}."
    )


def diagnose() -> list[Diagnosis]:
    return [_diagnosis(name) for name in BACK_ENDS]


def _diagnosis(name: str) -> Diagnosis:
    try:
        sandbox = _tried(name)
    except (OSError, EvaluatorFault) as error:
        return Diagnosis(name, False, str(error), BACK_ENDS[name].fix(str(error)))
    return Diagnosis(name, True, f"version {sandbox.version}; a test job reached no socket or secret", "")


def _tried(name: str) -> Sandbox:
    if sys.platform != "linux" or platform.machine() not in ARCHITECTURES:
        raise OSError(f"the evaluator needs Linux on {' or '.join(ARCHITECTURES)}")
    if not Path("/proc/thread-self/children").exists():
        raise OSError("this kernel does not list a process's children in /proc (CONFIG_PROC_CHILDREN)")
    sandbox = BACK_ENDS[name]()
    staging.sweep()
    sandbox.probe([Path(__file__)])
    return sandbox
