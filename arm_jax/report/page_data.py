"""The data that a page embeds. Each of its tables is some rows and columns of the written table of that name."""

import pandas as pd

from arm_jax.core.drawing.naming import period_name
from arm_jax.report import opposition
from arm_jax.report.lists import PAGE_ORDER
from arm_jax.report.packing import Json, pack_pitch, pack_table
from arm_jax.report.selections import Tables
from arm_jax.report.summaries import MEASURES, PLAYER_COUNTS, TEAM_COUNTS
from arm_jax.report.timeline import LIST_COLUMNS, REPLAY_COLUMNS
from arm_jax.report.watchlists import MOMENT_COLUMNS, pack_watchlists, select_leading_moments
from arm_jax.report.zones import build_zone_grid

MAX_INDEXED_SPELLS = 60_000  # a larger season's index embeds no timeline, and its counts lead to the matches' pages
COUNTS = {"players": PLAYER_COUNTS, "player_matches": PLAYER_COUNTS, "teams": TEAM_COUNTS, **opposition.COUNTS}
_UNSHOWN_TABLES = ("spells", "options", "forecasts", "passes", "stints")


def has_timeline(matches: pd.DataFrame, page: str) -> bool:
    """Return whether the page embeds the rows that its counts select."""
    return page != "season" or bool(matches.spells.sum() <= MAX_INDEXED_SPELLS)


def build_page_data(tables: Tables, page: str, team: str | None) -> Json:
    """Return what a `page` of the kind `match`, `season` or `opposition` shows of `tables`."""
    shown = {name: table for name, table in tables.items() if name not in _UNSHOWN_TABLES}
    shown["timeline"] = tables["timeline"][list(REPLAY_COLUMNS if page == "match" else LIST_COLUMNS)]
    shown["moments"] = tables["moments"][list(MOMENT_COLUMNS)]
    if page != "match":
        shown["moments"] = select_leading_moments(shown["moments"])
        unshown_suffixes = "_low", "_high", "_peers", "_count"
        shown["player_matches"] = tables["player_matches"].loc[
            :, lambda rows: ~rows.columns.str.endswith(unshown_suffixes)
        ]
    if page == "opposition":
        shown |= {name: shown[name][shown[name].team == team] for name in ("players", "player_matches", "moments")}
    if not has_timeline(tables["matches"], page):
        del shown["timeline"]
    return {
        "page": page,
        "team": team if page == "opposition" else None,
        "pitch": pack_pitch(),
        "grid": pack_table(build_zone_grid()),
        "periods": {int(period): period_name(period) for period in tables["timeline"].period.unique()},
        "lists": pack_watchlists(PAGE_ORDER, "spell"),
        "measures": [measure._asdict() for measure in MEASURES],
        "counts": {
            name: {column: count.to_json() for column, count in counts.items()}
            for name, counts in COUNTS.items()
            if name in shown
        },
        "tables": {name: pack_table(table) for name, table in shown.items()},
    }
