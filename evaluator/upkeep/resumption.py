"""Lifting a hold: only when nobody who saw the log has seen entries that the home lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from attest.errors import AttestError
from evaluator.errors import Refusal
from evaluator.home import Home
from evaluator.home.guard import place_name, put_on_hold
from evaluator.progress import Progress
from evaluator.upkeep.catch_up import catch_up
from ledger.checkpoint import peek_unverified
from ledger.errors import LedgerError
from verify_cli.log.source import Source


@dataclass(frozen=True)
class Sighting:
    source: str
    status: Literal["agrees", "disagrees", "unreachable"]
    detail: str


@dataclass(frozen=True)
class Resumed:
    signing: bool
    size: int
    caught_up: int
    sightings: list[Sighting]


def resume(
    home: Home,
    progress: Progress,
    *,
    exports: Sequence[str] = (),
    catch_up_from: str | None = None,
    skip_unreachable: bool = False,
) -> Resumed:
    caught_up = 0
    if catch_up_from:
        with progress.step("Catching up"):
            caught_up = catch_up(home, catch_up_from)
    with progress.step("Comparing the log with its exports and witnesses"):
        sightings = [*_exports(home, exports), *_witnesses(home)]
    if against := next((each for each in sightings if each.status == "disagrees"), None):
        put_on_hold(home.path, f"{against.source} {against.detail}")
    elif skip_unreachable or all(each.status == "agrees" for each in sightings):
        home.guard.lift()
    return Resumed(home.guard.reason is None, home.log.head().size, caught_up, sightings)


def _exports(home: Home, more: Sequence[str]) -> Iterator[Sighting]:
    if alarm := home.guard.alarm(with_exports=False):
        yield Sighting("the last checkpoint signed here", "disagrees", f"({alarm})")
    published = [home.trust.file.url] if home.trust.file.url else []
    for place in dict.fromkeys(map(place_name, [*home.guard.exports, *published, *more])):
        try:
            shown = peek_unverified(Source(place).note())
        except (AttestError, LedgerError) as error:
            yield Sighting(place, "unreachable", str(error))
            continue
        if shown.origin != home.name:
            yield Sighting(place, "unreachable", f"it holds another log, {shown.origin[:80]}")
        elif problem := home.guard.disagreement(shown):
            home.guard.note_export(place)  # so that leaving it off the next command does not lift the hold
            yield Sighting(place, "disagrees", problem)
        else:
            yield Sighting(place, "agrees", f"shows {shown.size:,} entries")


def _witnesses(home: Home) -> Iterator[Sighting]:
    if not home.witnesses.all:
        return
    try:
        reports = home.witnesses.ask(home.signers().log)
    except Refusal as refusal:  # lost keys must not keep the hold on, since only a rotation mends them
        yield Sighting("the witnesses", "unreachable", str(refusal))
        return
    for report in reports:
        name = f"the witness {report.witness.name}"
        if report.diverged:
            yield Sighting(name, "disagrees", report.detail.removeprefix("it "))
        else:
            yield Sighting(name, "unreachable" if report.status == "failed" else "agrees", report.detail)
