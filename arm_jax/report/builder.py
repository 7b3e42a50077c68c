"""Building a report's pages, tables and clips in two passes, with one match in memory at a time."""

import dataclasses
import pickle
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from arm_jax.core.console import print_message
from arm_jax.core.drawing.naming import dated_fixture
from arm_jax.core.drawing.spreadsheets import write_table
from arm_jax.core.drawing.video import CLIP_COLUMNS, CLIP_LABELS, VideoClock, write_clips
from arm_jax.core.match import Match, Matches
from arm_jax.core.notices import Notice
from arm_jax.report import html, opposition
from arm_jax.report.analysis import Extension, Models, NothingToJudge, analyze_match, merge_splits
from arm_jax.report.coverage import Coverage, disambiguate_teams, iterate_with_progress, survey_match
from arm_jax.report.limits import describe_limits
from arm_jax.report.lists import WATCHLISTS
from arm_jax.report.packing import Arrays, Json, pack_pitch, pack_roster
from arm_jax.report.page_data import build_page_data
from arm_jax.report.replays import pack_replays
from arm_jax.report.selections import Tables, select_moments
from arm_jax.report.similar import SpellIndex, build_similar_table, index_spells
from arm_jax.report.summaries import summarize_players, summarize_teams
from arm_jax.report.watchlists import rank_moments

MATCH_DIRECTORY, ACTION_DIRECTORY = "by-match", "actions"
MATCH_TABLES = ("options", "forecasts", "similar")  # too long for a season, so they lie beside each match's page only
TABLE_NAMES = (
    *("matches", "goals", "players", "teams", "moments", "spells", "timeline", "passes", "stints", "player_matches"),
    *MATCH_TABLES,
    *opposition.TABLE_NAMES,
)
CREDIT = "Expected goals by place were fitted on Wyscout data (Pappalardo et al. 2019, CC BY 4.0)."
_UNWRITTEN_TABLES = ("roster", "minutes", "position_samples")


class ReportTables(NamedTuple):
    """The tables of one page."""

    actions: Tables
    generated: Tables  # empty without an `Extension`


class MatchResult(NamedTuple):
    """All that a match's page needs."""

    tables: ReportTables
    data: Json
    generated_data: Json


def concat_tables(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables`. Empty ones have no reliable dtypes, so they are omitted unless all are empty."""
    return pd.concat([table for table in tables if len(table)] or tables[-1:], ignore_index=True)


def assign_match_directories(match_ids: Iterable[str]) -> dict[str, str]:
    """Return a distinct directory for each match, with a name that is safe in a URL and on any file system."""
    directories: dict[str, str] = {}
    for match_id in match_ids:
        name = "match-" + re.sub(r"[^a-z0-9]+", "-", match_id.lower())[:60].strip("-").removeprefix("match-")
        while f"{MATCH_DIRECTORY}/{name}" in directories.values():
            name += "_"
        directories[match_id] = f"{MATCH_DIRECTORY}/{name}"
    return directories


@dataclasses.dataclass
class ReportBuilder:
    """Writes one report. With several matches or a `team`, it has an index and a directory for each match."""

    models: Models
    extension: Extension | None
    clocks: Mapping[str, VideoClock]  # by the id of each match to report on
    roster: pd.DataFrame
    team: str | None
    selections: Sequence[str]  # further moments for clips.xml
    notices: list[Notice]

    @property
    def has_index(self) -> bool:
        """Whether the matches' pages lie under an index."""
        return len(self.clocks) > 1 or self.team is not None

    def write_report(self, output_directory: Path, matches: Matches) -> list[str]:
        """Write everything, and return the names of the tables beside the first page."""
        with tempfile.TemporaryDirectory(dir=output_directory) as spool:
            paths = {match_id: Path(spool, f"{index}.pickle") for index, match_id in enumerate(self.clocks)}
            parts, indexes = self._analyze_matches(matches, paths)
            directories = assign_match_directories(indexes)
            pages = {match_id: f"{directory}/report.html" for match_id, directory in directories.items()}
            pooled = self._pool_matches(parts, pages) if self.has_index else parts[0]
            findings = pooled.actions.get("findings")
            for match_id in indexes:
                directory = output_directory / directories[match_id] if self.has_index else output_directory
                result = pickle.loads(paths[match_id].read_bytes())
                names = self._write_match(directory, result, indexes, pooled.actions["matches"], pages, findings)
        if self.has_index:
            page = "season" if self.team is None else "opposition"
            names = self._write_page(output_directory, page, MatchResult(pooled, {"pages": pages}, {}), findings)
        return names

    def _analyze_matches(
        self, matches: Matches, paths: Mapping[str, Path]
    ) -> tuple[list[ReportTables], dict[str, SpellIndex]]:
        """Save each match's result at its path, and return the tables to pool and each match's spell index."""
        parts: list[ReportTables] = []
        indexes = {}
        unpooled = (*MATCH_TABLES, *(self.extension.match_table_names if self.extension else ()))
        for source in iterate_with_progress(matches, "Judging", {matches.ids.index(name) for name in self.clocks}):
            match = disambiguate_teams(source, len(matches) > 1)
            try:
                result = self._analyze_match(source, match)
            except NothingToJudge as error:
                if not parts and match.id == list(self.clocks)[-1]:
                    raise
                self.notices.append(Notice("", "passed over", str(error)))
                print_message(str(self.notices[-1]))
                continue
            paths[match.id].write_bytes(pickle.dumps(result))
            timeline = result.tables.actions["timeline"]
            indexes[match.id] = index_spells(self.models.action, self.models.value, match, timeline)
            parts.append(ReportTables(*(_omit_tables(tables, unpooled) for tables in result.tables)))
        return parts, indexes

    def _analyze_match(self, source: Match, match: Match) -> MatchResult:
        """`source` has the teams' own names, and `match` those that keep a season's teams apart."""
        models, clock, arrays = self.models, self.clocks[match.id], Arrays()
        tables, predicted = analyze_match(models, match, self.roster[self.roster.match == match.id], clock)
        if self.team is not None:
            tables |= opposition.collect_events(models, match, tables["timeline"], clock, self.team)
        row = survey_match(source, merge_splits(models.runs + (self.extension.runs if self.extension else ())))
        row |= {"home_team": match.home, "away_team": match.away}
        for side, goal_count in zip(("home", "away"), match.score or (np.nan, np.nan), strict=True):
            shots = tables["timeline"].query(f"action == 'shot' and is_home == {side == 'home'}")
            row |= {
                f"{side}_goals": goal_count,
                f"{side}_shots": len(shots),
                f"{side}_xg": shots.xg.astype(float).sum(),
            }
        generated_tables: Tables = {}
        generated_data: Json = {}
        if self.extension is not None:
            generated_tables, generated_data, facts, match = self.extension.analyze_match(
                models.value, match, tables, clock, arrays
            )
            row |= facts
        tables["matches"] = pd.DataFrame([row])
        tables["players"] = summarize_players(tables, tables["roster"]).assign(match=match.id)
        data = pack_replays(match, tables, predicted, arrays) | {
            "match": {"id": match.id, "home": match.home, "away": match.away, "name": dated_fixture(match)},
            "halfMinutes": match.half_minutes,
            "videoGiven": clock.given,
            "roster": pack_roster(match),
            "pitch": pack_pitch(match.pitch_length, match.pitch_width),
            "index": "../../report.html" if self.has_index else None,
        }
        marked = (
            {name: table.assign(trained_on=row["trained_on"]) for name, table in group.items()}
            for group in (tables, generated_tables)
        )
        return MatchResult(ReportTables(*marked), data | {"arrays": arrays.encode()}, generated_data)

    def _pool_matches(self, parts: list[ReportTables], pages: Mapping[str, str]) -> ReportTables:
        """Return the index's tables. `parts` are emptied, so that a season is in memory once."""
        tables, generated = (
            {name: concat_tables([part.pop(name) for part in group]) for name in list(group[0])}
            for group in zip(*parts, strict=True)
        )
        tables |= {
            "matches": tables["matches"].assign(page=tables["matches"].match.map(pages)),
            "player_matches": tables["players"],
            "players": summarize_players(tables, tables["roster"]),
            "teams": summarize_teams(tables),
            "moments": rank_moments(tables["moments"], WATCHLISTS),
        }
        if self.team is not None:
            tables |= opposition.scout_team(tables, self.team)
        return ReportTables(tables, self.extension.summarize(generated, tables, True) if self.extension else {})

    def _write_match(
        self,
        directory: Path,
        result: MatchResult,
        indexes: Mapping[str, SpellIndex],
        matches: pd.DataFrame,
        pages: Mapping[str, str],
        findings: pd.DataFrame | None,
    ) -> list[str]:
        (tables, generated), match = result.tables, result.data["match"]
        indexes_by_team = {
            team: [indexes[other] for other in matches.match[(matches.home_team == team) | (matches.away_team == team)]]
            for team in (match["home"], match["away"])
        }
        tables["teams"] = summarize_teams(tables).assign(match=match["id"], trained_on=tables["matches"].trained_on[0])
        tables["similar"] = build_similar_table(indexes[match["id"]], indexes_by_team)
        generated = self.extension.summarize(generated, tables, False) if self.extension else {}
        links = {other: f"../../{page}" if self.has_index else "" for other, page in pages.items()}
        result = MatchResult(ReportTables(tables, generated), result.data | {"pages": links}, result.generated_data)
        return self._write_page(directory, "match", result, findings)

    def _write_page(self, directory: Path, page: str, result: MatchResult, findings: pd.DataFrame | None) -> list[str]:
        """Write a page with its tables and clips, and return the tables' names."""
        tables, generated = _omit_tables(result.tables.actions, _UNWRITTEN_TABLES), result.tables.generated
        matches, prefix = tables["matches"], f"{ACTION_DIRECTORY}/" if self.extension else ""
        files = generated | {prefix + name: table for name, table in tables.items()}
        (directory / prefix).mkdir(parents=True, exist_ok=True)
        for name, table in files.items():
            write_table(table, directory / name)
        write_clips(self._collect_clips(tables, generated, findings), directory / "clips.xml")

        data = build_page_data(tables, page, self.team) | result.data | {"generated": None}
        limits, assets, runs = (
            describe_limits(tables["spells"], matches),
            {"#report": html.ASSETS},
            self.models.runs[:1],
        )
        if self.extension is not None:
            generated_data = self.extension.build_page_data(generated, matches, page, self.team)
            data["generated"], assets["#generated"] = generated_data | result.generated_data, self.extension.assets
            limits, runs = self.extension.describe_limits(generated, matches) + limits, self.extension.runs[:1] + runs
        notices = self.notices
        if page == "match":
            limits.append(("Video.", self.clocks[matches.match[0]].describe()))
            notices = [notice for notice in notices if notice.match in ("", matches.match[0])]
        coverage, match_count = Coverage(matches, notices), f"{len(matches)} match{'es' * (len(matches) > 1)}"
        html.write_page(
            directory / "report.html",
            assets,
            kind=f"Opposition report, {match_count}" if page == "opposition" else f"{page.capitalize()} report",
            title=self.team if page == "opposition" else coverage.title,
            coverage=coverage,
            limits=limits,
            weights=" and ".join(dict.fromkeys(run.label for run in runs)),
            credit=CREDIT + (self.extension.credit if self.extension else ""),
            files=list(files),
            data=data,
        )
        return list(files)

    def _collect_clips(self, tables: Tables, generated: Tables, findings: pd.DataFrame | None) -> pd.DataFrame:
        """Return the entries of every list, and the moments of each finding and of each of `selections`."""
        sources: Tables = {name: tables[name] for name in ("timeline", "runs", "set_pieces") if name in tables}
        clips = [tables["moments"]]
        if generated:
            sources["possessions"] = generated["possessions"]
            clips.append(generated["moments"][generated["moments"].list.isin(["best", "worst"])])
        kinds = {selection: selection for selection in self.selections}
        if findings is not None:
            kinds |= dict(zip(findings.topic + ": " + findings.headline, findings.selection, strict=True))
        clips += [select_moments(sources, selection).assign(kind=kind) for kind, selection in kinds.items()]
        return concat_tables([rows[["period", *CLIP_LABELS, *CLIP_COLUMNS]] for rows in clips])


def _omit_tables(tables: Tables, names: Sequence[str]) -> Tables:
    return {name: table for name, table in tables.items() if name not in names}
