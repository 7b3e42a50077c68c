"""The report on a match, an opponent or a season, and its pictures for use from Python."""

from arm_jax.core.cli.flags import ReportFlags
from arm_jax.report.moments import Moment, find_moment
from arm_jax.report.pictures import draw_moment, draw_retention, export_moment
from arm_jax.report.writer import write_report

__all__ = ["Moment", "ReportFlags", "draw_moment", "draw_retention", "export_moment", "find_moment", "write_report"]
