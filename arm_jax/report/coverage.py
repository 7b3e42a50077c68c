"""Which matches a report rests on, and what their data cannot support."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from arm_jax.core.console import progress_bar
from arm_jax.core.drawing.naming import fixture
from arm_jax.core.match.record import Match
from arm_jax.core.notices import Notice, estimated_share
from arm_jax.core.training.split import Split

KEY_FRAME_GAP_S = 1.05  # players who are typically seen less often than this are not tracked, only photographed
BROADCAST_PLAYERS = 20


def survey_match(match: Match, split: Split) -> dict[str, Any]:
    """The match's row in the `matches` table. `split` is that of the weights in use."""
    in_view = np.isfinite(match.positions[..., 0]).sum(axis=1)
    gaps_s = np.diff(match.clock_s[in_view > 0])
    typically = float(np.median(in_view[in_view > 0])) if in_view.any() else 0.0
    return {
        "match": match.id,
        "fixture": fixture(match),
        "date": match.date,
        "home": match.home,
        "away": match.away,
        "spells": len(match.spells.player),
        "players_in_view": typically,
        "broadcast": typically < BROADCAST_PLAYERS,
        "key_frames": bool(not len(gaps_s) or np.median(gaps_s) > KEY_FRAME_GAP_S),
        "estimated_share": estimated_share(match),
        "interpolated": match.interpolated,
        "spells_detected": match.spells_detected,
        "score_known": match.score is not None,
        "velocities_given": match.velocities_given,
        "trained_on": split.has_seen(match),
    }


class Coverage(NamedTuple):
    """The page's account of its matches."""

    matches: pd.DataFrame  # a row from `survey_match` for each
    notices: Sequence[Notice] = ()  # what reading did to them

    @property
    def is_season(self) -> bool:
        return len(self.matches) > 1

    @property
    def title(self) -> str:
        if not self.is_season:
            return str(self.matches.fixture.iloc[0])
        games = pd.concat([self.matches.home, self.matches.away]).value_counts()
        ever_present = [team for team in games.index[games == len(self.matches)] if team not in ("Home", "Away")]
        return f"{' v '.join(ever_present)}: " * bool(ever_present) + f"{len(self.matches)} matches"

    @property
    def dates(self) -> str:
        dates = sorted(set(self.matches.date) - {""})
        return " to ".join(dates[:1] + dates[1:][-1:])

    @property
    def table(self) -> pd.DataFrame:
        return self.matches.assign(status=np.where(self.matches.trained_on, "trained on it", "never saw it"))

    @property
    def tags(self) -> list[str]:
        return [tag if having.all() else f"{tag}: {self.among(having)}" for tag, _, having in self._findings()]

    @property
    def limits(self) -> list[tuple[str, str]]:
        return [(f"{self._named(tag, having)}.", sentence) for tag, sentence, having in self._findings()]

    def among(self, having: pd.Series) -> str:
        return f"{having.sum()} of {len(having)} matches"

    def _named(self, tag: str, having: pd.Series) -> str:
        return tag if having.all() else f"{tag} ({self.among(having)})"

    def _findings(self) -> list[tuple[str, str, pd.Series]]:
        matches = self.matches
        in_view = matches.players_in_view[matches.broadcast].median()
        estimated = matches.estimated_share[matches.estimated_share > 0].mean()
        findings = [
            (
                "Seen in training",
                "The model learned from some or all of this football, so its expectations sit closer to what happened "
                "than they would on a new match.",
                matches.trained_on,
            ),
            (
                "Demonstration match",
                "The built-in sample (SkillCorner open data, MIT licence) shows what the report does. "
                "Judge nobody by it.",
                matches.match == "sample",
            ),
            (
                "Broadcast tracking",
                f"The camera typically shows {in_view:.0f} of the 22 players, and replays and close-ups leave gaps.",
                matches.broadcast,
            ),
            (
                "Estimated positions",
                f"The provider did not see {estimated:.0%} of the players' positions, and estimated them. "
                "Those players are drawn faded.",
                matches.estimated_share > 0,
            ),
            (
                "No event data",
                "For some or all of the play, touches, passes, losses and shots were labelled from the tracking. Some "
                "are missed or wrong, and goals may be missing.",
                matches.spells_detected,
            ),
            (
                "Score unknown",
                "The data states no score, and the events do not show every goal.",
                ~matches.score_known & ~matches.spells_detected,
            ),
            (
                "Key frames only",
                "The players' places are known at single instants, seconds apart, and not in between.",
                matches.key_frames,
            ),
            (
                "Interpolated tracking",
                "The players' paths were filled in between key frames. They are smoother than real runs and already "
                "point at where each player will be, which makes play look more predictable than it is.",
                matches.interpolated,
            ),
        ]
        return [finding for finding in findings if finding[2].any()]


def iterate_with_progress(matches: Sequence[Match], description: str, indices: Iterable[int]) -> Iterator[Match]:
    """Open the matches at `indices` one at a time, in order, behind a progress bar."""
    with progress_bar() as progress:
        for index in progress.track(sorted(indices), description=description):
            yield matches[index]


def disambiguate_teams(match: Match, is_season: bool) -> Match:
    """Tables sum by team name, but two sides may share one, and in a season "Home" is another team in each match."""
    home, away = match.home, match.away
    if home == away:
        home, away = f"{home} (home)", f"{away} (away)"
    if is_season:
        home, away = (f"{name} ({match.id})" if name in (Match.home, Match.away) else name for name in (home, away))
    return match if (home, away) == (match.home, match.away) else dataclasses.replace(match, home=home, away=away)
