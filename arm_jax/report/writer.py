"""The `report` commands: from their flags to an output directory."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from arm_jax.core.cli.flags import ReportFlags
from arm_jax.core.console import print_message
from arm_jax.core.drawing import video
from arm_jax.core.errors import InputError
from arm_jax.core.match import Matches, validate_full_size
from arm_jax.core.notices import open_data
from arm_jax.core.outputs import Output
from arm_jax.data.episodes import validate_not_interpolated
from arm_jax.report.analysis import Extension, Models, build_roster, load_models, unify_roles
from arm_jax.report.builder import ACTION_DIRECTORY, MATCH_DIRECTORY, TABLE_NAMES, ReportBuilder
from arm_jax.report.coverage import disambiguate_teams


def write_report(flags: ReportFlags) -> Path:
    """Write the report without generated play: its pages, its tables and `clips.xml`.

    Args:
        flags: Those of `arm-jax report`.

    Returns:
        The path of `report.html`.
    """
    return write_report_directory(flags, load_models(flags.run, flags.value_run))


def write_report_directory(flags: ReportFlags, models: Models, extension: Extension | None = None) -> Path:
    """Write a report, with generated play if `extension` is given, and return the path of its first page."""
    output_directory = flags.out or Path("reports", "possessions" if extension else "next-action")
    kickoffs = video.parse_kickoffs(flags.kickoff)
    with _describe_output(extension).writing(output_directory) as draft:
        print_message(f"Using {(extension or models).runs[0].label}")
        matches, notices = open_data(flags.data)
        team, lengths_s, roster = _select_matches(matches, flags.team, allow_interpolated=extension is not None)
        clocks = video.video_clocks(kickoffs, lengths_s)
        notices = [notice for notice in notices if notice.match in ("", *clocks)]
        builder = ReportBuilder(models, extension, clocks, roster, team, flags.clips, notices)
        table_names = builder.write_report(draft, matches)
    for pattern in (f"{MATCH_DIRECTORY}/*/{ACTION_DIRECTORY}", f"{MATCH_DIRECTORY}/*"):
        for directory in output_directory.glob(pattern):
            if directory.is_dir() and not any(directory.iterdir()):
                directory.rmdir()
    page = output_directory / "report.html"
    if len(clocks) == 1:
        print_message(next(iter(clocks.values())).describe())
    if builder.has_index:
        print_message(f"Wrote a page, tables and clips.xml for each match, under {output_directory / MATCH_DIRECTORY}")
    size_mb = page.stat().st_size / 1e6
    print_message(f"Wrote {page} ({size_mb:.1f} MB), clips.xml, and as CSV and Parquet: {', '.join(table_names)}")
    return page


def find_team(query: str, teams: Iterable[str]) -> str:
    """Return the team named `query`, or else the only one whose name contains it, ignoring case and accents."""

    def normalize_name(name: str) -> str:
        letters = unicodedata.normalize("NFKD", name.strip().casefold())
        return "".join(letter for letter in letters if not unicodedata.combining(letter))

    names = {team: normalize_name(team) for team in sorted(set(teams))}
    candidates = [query] if query in names else [team for team in names if names[team] == normalize_name(query)]
    candidates = candidates or [team for team in names if normalize_name(query) in names[team]]
    if len(candidates) != 1:
        problem = "several teams" if candidates else "no team"
        raise InputError(f"--team {query!r} fits {problem}; pass one of: {', '.join(candidates or names)}")
    return candidates[0]


def _describe_output(extension: Extension | None) -> Output:
    """The kinds are those in the manifests of earlier reports, which a new one replaces."""
    title, names = "Next-action report", TABLE_NAMES
    if extension is not None:
        title, names = "Possession report", (*extension.table_names, *(f"{ACTION_DIRECTORY}/{n}" for n in names))
    files = "report.html", "clips.xml", *(f"{name}.{suffix}" for name in names for suffix in ("csv", "parquet"))
    patterns = (*files, *(f"{MATCH_DIRECTORY}/*/{file}" for file in files))
    return Output(f"the {title.lower()}", patterns, ("report.html", f'<p class="kind">{title}</p>'))


def _select_matches(
    matches: Matches, team_query: str | None, allow_interpolated: bool
) -> tuple[str | None, dict[str, dict[int, float]], pd.DataFrame]:
    """Validate `matches`, and return the team's full name, and the period lengths and roster of those to report on."""
    teams, lengths_s, rosters = {}, {}, {}
    for source in matches:
        validate_full_size(source)
        if not allow_interpolated:
            validate_not_interpolated(source)
        match = disambiguate_teams(source, len(matches) > 1)
        teams[match.id], lengths_s[match.id] = (match.home, match.away), video.period_lengths(match)
        rosters[match.id] = build_roster(match)
    team = None if team_query is None else find_team(team_query, (name for pair in teams.values() for name in pair))
    lengths_s = {match_id: lengths for match_id, lengths in lengths_s.items() if team in (None, *teams[match_id])}
    return team, lengths_s, unify_roles(pd.concat([rosters[match_id] for match_id in lengths_s]))
