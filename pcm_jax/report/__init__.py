"""What generated play adds to the report, and its pictures for use from Python."""

from arm_jax.core.cli.flags import ReportFlags
from pcm_jax.report.extension import write_report
from pcm_jax.report.pictures import draw_control, draw_gains, draw_possession, draw_value, export_possession
from pcm_jax.report.replays import Replay, replay_possession

__all__ = [
    "Replay",
    "ReportFlags",
    "draw_control",
    "draw_gains",
    "draw_possession",
    "draw_value",
    "export_possession",
    "replay_possession",
    "write_report",
]
