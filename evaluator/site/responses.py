"""What the pages' and the API's routes share: finding what an address names, and answering with it."""

import re
from typing import TypeVar

from fastapi import HTTPException, Request, Response

from evaluator.site.follower import Follower
from evaluator.site.index import IndexedBenchmark, IndexedForm, Run
from evaluator.site.served import Document

# Anything may be retracted, so a cache must ask each time. The answer is mostly a 304.
REVALIDATE = "no-cache"

T = TypeVar("T")


def respond(request: Request, document: Document, media_type: str) -> Response:
    headers = {"ETag": document.etag, "Cache-Control": REVALIDATE}
    if document.etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(document.body, media_type=media_type, headers=headers)


def found(value: T | None, otherwise: str) -> T:
    if value is None:
        raise HTTPException(404, otherwise)
    return value


def find_benchmark(log: Follower, name: str) -> IndexedBenchmark:
    return found(log.index.benchmark(name), "No benchmark in this log has that name.")


def find_form(benchmark: IndexedBenchmark, number: int | None) -> IndexedForm:
    """By default the newest."""
    forms = (form for form in reversed(benchmark.forms) if number in (None, form.said.number))
    return found(next(forms, None), f"{benchmark.definition.title} has no such form yet.")


def find_id(log: Follower, statement_id: str) -> str:
    found(log.index.positions.get(statement_id), "No statement in this log has that id. Give all 64 digits.")
    return statement_id


def find_run(log: Follower, statement_id: str) -> Run:
    return found(
        log.index.runs.get(statement_id), "No evaluation in this log has that id. Give all 64 digits."
    )


def find_page(number: str, pages: int) -> int:
    is_page = re.fullmatch(r"[1-9][0-9]{0,11}", number) and int(number) <= pages
    return found(int(number) if is_page else None, f"There is no such page; the last is {pages:,}.")
