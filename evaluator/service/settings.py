"""The [service] table of settings.toml."""

from evaluator.reading.manifests import Manifest


class ServiceSettings(Manifest):
    pass
