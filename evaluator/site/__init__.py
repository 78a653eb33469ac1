"""The public site: views of the log as pages and JSON, served or written to a folder."""

from evaluator.site.export import write_site
from evaluator.site.rendering import error_page
from evaluator.site.routes import public_routes

__all__ = ["error_page", "public_routes", "write_site"]
