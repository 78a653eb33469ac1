"""settings.toml, which the operator edits."""

import json
from pathlib import Path

from pydantic import Field

from evaluator.reading.manifests import Manifest
from evaluator.service.settings import ServiceSettings

SETTINGS_FILE = "settings.toml"


class Settings(Manifest):
    database: str | None = None  # a URL; by default SQLite in the home
    environments: dict[str, Path] = Field(default_factory=dict)
    service: ServiceSettings = ServiceSettings()


def initial_settings(database: str | None) -> str:
    example = '# database = "postgresql://user@host/evalrecord"'
    return f"""\
# By default the log is kept in SQLite, in this folder.
{f"database = {json.dumps(database, ensure_ascii=False)}" if database else example}

# Virtual environments that a submission may ask for by name.
[environments]
# torch = "/srv/environments/torch"
"""
