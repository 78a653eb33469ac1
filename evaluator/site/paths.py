"""Where each file of the site is. The server and the static export use the same paths."""

from evaluator.site.index import IndexedBenchmark, IndexedForm

ROWS = 50  # on a page
HOME, VERIFY, LOG = "index.html", "verify.html", "log/index.html"


def page_count(rows: int) -> int:
    return max(-(-rows // ROWS), 1)


def leaderboard(benchmark: IndexedBenchmark) -> str:
    """Always that of the newest form."""
    return f"benchmarks/{benchmark.slug}/index.html"


def about(benchmark: IndexedBenchmark) -> str:
    return f"benchmarks/{benchmark.slug}/about.html"


def ranked(form: IndexedForm, page: int = 1, *, best: bool = False) -> str:
    return f"benchmarks/{form.benchmark.slug}/form-{form.said.number}/{'best-' if best else ''}{page}.html"


def unranked(form: IndexedForm, page: int = 1) -> str:
    return f"benchmarks/{form.benchmark.slug}/form-{form.said.number}/unranked-{page}.html"


def log(page: int) -> str:
    """Numbered from the oldest, so that a full page keeps its entries."""
    return f"log/{page}.html"


def log_page_of(position: int) -> int:
    return position // ROWS + 1


def record_page(statement_id: str) -> str:
    return f"records/{statement_id}.html"


def record(statement_id: str) -> str:
    return f"records/{statement_id}.json"


def badge(statement_id: str) -> str:
    return f"badges/{statement_id}.svg"


def shields(statement_id: str) -> str:
    return f"badges/{statement_id}.json"
