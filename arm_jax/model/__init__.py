"""The networks, their settings and their losses."""

from pathlib import Path

SHIPPED = Path(__file__).parents[1] / "weights"
