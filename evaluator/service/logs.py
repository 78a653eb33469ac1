"""The running commentary of a server or worker."""

import logging
import time

from verify_cli.text import printable


class _Escaping(logging.Formatter):
    """Messages quote runs and callers, who must not steer a terminal or forge a line."""

    converter = staticmethod(time.gmtime)

    def format(self, record: logging.LogRecord) -> str:
        return "\n    ".join(map(printable, super().format(record).rstrip().split("\n")))


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Escaping("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for name in ("evaluator", "uvicorn.access"):
        logging.getLogger(name).setLevel(logging.INFO)
