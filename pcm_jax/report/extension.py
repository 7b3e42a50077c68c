"""`pcm-jax report`: the report of `arm_jax`, extended with generated play."""

from pathlib import Path

import numpy as np
import pandas as pd

from arm_jax import ValueModel
from arm_jax.core.cli.flags import ReportFlags
from arm_jax.core.console import print_message
from arm_jax.core.drawing.video import CLIP_COLUMNS, VideoClock
from arm_jax.core.match import Match
from arm_jax.report.analysis import GeneratedMatch, Limits, apply_roles, load_models
from arm_jax.report.packing import Arrays, Json, pack_table
from arm_jax.report.page_data import has_timeline
from arm_jax.report.selections import Tables
from arm_jax.report.watchlists import MOMENT_COLUMNS, pack_watchlists, rank_moments, select_leading_moments
from arm_jax.report.writer import write_report_directory
from pcm_jax.benchmark.possessions import Generator, benchmark_match
from pcm_jax.control.epv import load_epv
from pcm_jax.model.trained import assemble_model, load_parts, load_possession_run
from pcm_jax.report import limits, summaries
from pcm_jax.report.ghosts import predict_chance_ghosts
from pcm_jax.report.packing import pack_replays
from pcm_jax.report.replays import movers, select_observed_players
from pcm_jax.report.tables import WATCHLISTS, describe_possessions, select_possession_moments

_SHARED_TABLES = ("matches", "goals", "findings", "zones")  # written beside the page as well as in actions/
_POSSESSION_COLUMNS = (
    *("match", "possession", "period", "start_s", "end_s", "clock", "video_clock", "fixture", "team", "opponent"),
    *("is_home", "name", "outcome", "ending", "caption", "xg", "danger_conceded", "benchmark_goals", "gain_goals"),
    *("result_goals", "percentile", "threat_start", "threat_peak", "peak_s", "benchmark_shot", "benchmark_loss"),
    *("gain", "duration_s", *CLIP_COLUMNS),
)


def write_report(
    flags: ReportFlags, epv: Path | None = None, generator: Generator | None = None, action_run: str = "pretrained"
) -> Path:
    """Write the whole report: its pages, its tables and `clips.xml`.

    Args:
        flags: Those of `pcm-jax report`.
        epv: A possession-value grid; by default the shipped one.
        generator: What generates the futures, as for `benchmark_match`.
        action_run: The action model's run, or "pretrained".

    Returns:
        The path of `report.html`.
    """
    extension = GeneratedPlayExtension(flags.run, epv, generator)
    return write_report_directory(flags, load_models(action_run, flags.value_run), extension)


class GeneratedPlayExtension:
    """The implementation of `arm_jax.report.analysis.Extension`, which documents its methods."""

    assets = Path(__file__).parent / "assets"
    match_table_names: tuple[str, ...] = ("seconds", "movers")
    table_names: tuple[str, ...] = (
        *("possessions", "teams", "players", "player_possessions", "moments", "player_matches", "ghosts"),
        *("player_space", "player_space_matches", "player_moments", "spells", *match_table_names, *_SHARED_TABLES),
    )

    def __init__(self, run_name: str, epv: Path | None, generator: Generator | None) -> None:
        run = load_possession_run(run_name)
        self.runs = (run, *filter(None, load_parts(run).values()))
        self.model, self.grid, self.generator = assemble_model(run), load_epv(epv), generator
        self.credit = f" The value of space comes from {Path(epv).name}." if epv else ""

    def analyze_match(
        self, value: ValueModel, match: Match, tables: Tables, clock: VideoClock, arrays: Arrays
    ) -> GeneratedMatch:
        """Benchmark every possession, and predict the ghosts of those that end in a shot."""
        benchmark = benchmark_match(self.model, match, self.grid, generator=self.generator, value=value)
        possessions = clock.stamp_clips(describe_possessions(benchmark, tables["timeline"]))
        if possessions.empty:
            print_message(f"match {match.id}: no possession could be judged; the benchmark needs continuous tracking")
        names = tables["roster"].set_index("player_id").name
        shares = apply_roles(benchmark.players, tables["roster"], "position")
        shares = shares.assign(
            name=shares.player_id.map(names).fillna(shares.name), goalkeeper=shares.position == "goalkeeper"
        )
        ghosts, ghost_seconds = predict_chance_ghosts(self.model, value, match, possessions, tables["roster"])
        verdicts = possessions.set_index("possession")[["benchmark_goals", "gain_goals"]].add_prefix("possession_")
        tables["spells"] = tables["spells"].join(verdicts, on="possession")
        rows = {
            "possessions": possessions,
            "player_possessions": shares.drop(columns="player"),
            "moments": select_possession_moments(possessions, tables["moments"]),
            "ghosts": ghosts,
            "movers": movers(select_observed_players(shares))[
                ["match", "possession", "player", "player_id", "goalkeeper", "gain"]
            ],
            "seconds": benchmark.seconds,
            "players": summaries.summarize_players(shares).assign(match=match.id),
        }
        drawn_count, source_count = (np.isfinite(one.positions[..., 0]).sum() for one in (benchmark.match, match))
        facts = {
            "possessions": tables["timeline"].possession.nunique(),
            "possessions_judged": len(possessions),
            "generator": benchmark.generator,
            "filled_share": float(1 - source_count / drawn_count) if drawn_count else 0.0,
        }
        replay_data = pack_replays(benchmark, facts["possessions"], ghost_seconds, arrays)
        return GeneratedMatch(rows, replay_data, facts, benchmark.match)

    def summarize(self, rows: Tables, tables: Tables, is_index: bool) -> Tables:
        """Rank the possessions, and sum up the teams and the players."""
        possessions = rows["possessions"].sort_values("gain_goals", ascending=False, ignore_index=True, kind="stable")
        generated = rows | {name: tables[name] for name in _SHARED_TABLES if name in tables}
        generated |= {
            "possessions": possessions.assign(rank=possessions.index + 1),
            "teams": summaries.summarize_teams(possessions, tables["matches"]),
            "player_moments": summaries.select_player_moments(rows["player_possessions"], possessions),
        }
        if is_index:
            generated |= {
                "players": summaries.summarize_players(rows["player_possessions"]),
                "player_matches": rows["players"],
                "player_space_matches": summaries.pivot_matches(rows["players"]),
                "moments": rank_moments(rows["moments"], WATCHLISTS),
            }
        return generated | {"player_space": summaries.pivot_players(generated["players"])}

    def build_page_data(self, generated: Tables, matches: pd.DataFrame, page: str, team: str | None) -> Json:
        """Select the rows and columns that the page shows."""
        moments = generated["moments"]
        moments = moments.loc[moments.list.isin(["best", "worst"]), list(MOMENT_COLUMNS)]
        names = "player_space", "player_space_matches", "player_moments"
        shown = {name: generated[name] for name in names if name in generated}
        shown["moments"] = moments if page == "match" else select_leading_moments(moments)
        if page == "opposition":
            shown = {name: table[table.team == team] for name, table in shown.items()}
        details = {"match": ("ghosts", "movers"), "opposition": ("ghosts",), "season": ()}[page]
        shown |= {name: generated[name] for name in ("teams", *details)}
        if has_timeline(matches, page):
            shown["possessions"] = generated["possessions"][list(_POSSESSION_COLUMNS)]
        return {
            "generator": matches.generator.iloc[0],
            "whyEmpty": limits.explain_empty(matches) if generated["possessions"].empty else None,
            "lists": pack_watchlists(WATCHLISTS[-2:], "possession"),
            "measures": [measure._asdict() for measure in summaries.MEASURES],
            "counts": {"teams": {name: count.to_json() for name, count in summaries.TEAM_COUNTS.items()}},
            "tables": {name: pack_table(table) for name, table in shown.items()},
        }

    def describe_limits(self, generated: Tables, matches: pd.DataFrame) -> Limits:
        """Say how many possessions were judged, and on what."""
        return limits.describe_limits(generated["possessions"], matches)
