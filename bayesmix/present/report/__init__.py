"""A fit or a comparison as one HTML file, for a reader who has no Python."""

from bayesmix.present.report.page import report

__all__ = ["report"]
