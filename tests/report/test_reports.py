import dataclasses
import shutil

import numpy as np
import pandas as pd
import pytest

import arm_jax
from arm_jax import report as action
from arm_jax.core.cli.flags import ReportFlags
from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Action
from arm_jax.core.training.split import make_split
from arm_jax.report.builder import assign_match_directories
from arm_jax.report.coverage import Coverage, disambiguate_teams, survey_match
from arm_jax.report.writer import find_team
from pcm_jax import report as possession
from pcm_jax.report.tables import select_possession_moments
from tests.report.names import AWAY, ESTIMATED, HOME, NAMES, THIRD, TRANSFERRED
from tests.report.pages import page_data, table
from tests.simulate import simulate_match, write_match


def flags_for(tmp_path, *matches):
    for match in matches:
        write_match(match, tmp_path / "data" / match.id)
    return ReportFlags(data=(str(tmp_path / "data"),), out=tmp_path / "out")


@pytest.fixture
def action_tables(match_report):
    return match_report / "actions"


@pytest.mark.parametrize("directory", [".", "actions"])
def test_tables_keep_ids_and_names(directory, match, match_report):
    out = match_report / directory
    exact, sheet = pd.read_parquet(out / "players.parquet"), pd.read_csv(out / "players.csv")
    assert dict(zip(exact.player_id, exact.name, strict=True)).items() <= {player[:2] for player in match.players}
    assert set(exact.name) == set(NAMES) and set(exact.team) == {HOME, AWAY}
    assert set(sheet.name) == set(NAMES) - {"=1+1"} | {"'=1+1"} and set(sheet.team) == {HOME, "'" + AWAY}
    assert {path.stem for path in out.glob("*.csv")} == {path.stem for path in out.glob("*.parquet")}


def test_the_lists_hold_what_they_promise(action_tables):
    spells, moments = table(action_tables, "spells"), table(action_tables, "moments")
    lists = dict(iter(moments.groupby("list")))
    assert moments.list.iloc[0] == "surprise" and moments.chance.iloc[0] == spells.receiver_prob[spells.success].min()
    assert not lists["escape"].gave_away.any() and lists["escape"].chance.is_monotonic_decreasing
    assert lists["loss"].gave_away.all() and lists["loss"].figure.iloc[0] == spells.conceded_goals.max()
    assert (lists["best"].figure > 0).all() and (lists["worst"].figure < 0).all()
    assert not lists["wasted"].possession.isin(spells.possession[spells.action == "shot"]).any()
    pressed = lists["pressing"].join(spells.set_index("spell").add_prefix("on_"), on="spell")
    assert (pressed.player_id == pressed.on_presser_id).all() and (pressed.team != pressed.on_team).all()


def test_passes_count_those_with_no_receiver_in_view(action_tables, match):
    players, spells = table(action_tables, "players").set_index("player_id"), match.spells
    passes = pd.Series(np.array(match.players.id)[spells.player[spells.action == Action.PASS]]).value_counts()
    assert (
        players.passes[passes.index].tolist() == passes.tolist() and players.passes.sum() > players.surprise_count.sum()
    )


def test_there_is_one_shot_count_and_one_xg_sum(match_report, match):
    teams, players = (table(match_report, f"actions/{name}").groupby("team") for name in ("teams", "players"))
    (row,) = table(match_report, "matches").itertuples()
    expected = pd.DataFrame({"shots": [row.home_shots, row.away_shots], "xg": [row.home_xg, row.away_xg]}, [HOME, AWAY])
    possessions = table(match_report, "possessions").assign(shots=lambda rows: rows.ending == "shot").groupby("team")
    assert expected.shots.sum() == (match.spells.action == Action.SHOT).sum() > 0
    for groups in (teams, players, possessions):
        np.testing.assert_allclose(groups[["shots", "xg"]].sum().loc[expected.index], expected, atol=1e-6)


def test_a_goal_and_an_own_goal_count_for_the_right_teams(match_report, match):
    goals, players = table(match_report, "goals").set_index("outcome"), table(match_report, "actions/players")
    players = players.set_index("player_id")
    assert goals.team["Goal"] == players.team[goals.player_id["Goal"]] and players.goals.sum() == 1
    assert goals.team["Own goal"] != players.team[goals.player_id["Own goal"]] and len(goals) == 2
    assert tuple(table(match_report, "actions/teams").set_index("team").goals[[HOME, AWAY]]) == match.score
    for name in ("moments", "actions/moments"):
        assert table(match_report, name).query("list == 'goal'").team.tolist() == goals.team.tolist()


def test_a_player_who_changes_club_has_a_row_for_each(season_report):
    rows = table(season_report, "players").query(f"player_id == {TRANSFERRED!r}").set_index("team")
    spell_counts = table(season_report, "timeline").query(f"player_id == {TRANSFERRED!r}").team.value_counts()
    assert set(rows.index) == {AWAY, THIRD} and (rows.matches == 1).all()
    assert rows.all_spells.to_dict() == spell_counts.reindex(rows.index, fill_value=0).to_dict()


def test_a_season_without_events_ranks_no_team(eventless_report):
    teams = table(eventless_report, "teams")
    assert teams.team.nunique() == 3 and teams.withheld.str.contains("without event data").all()
    assert (teams.standing == "").all() and teams.total_gain_goals_low.isna().all()
    assert table(eventless_report, "actions/players").all_spells.sum() > 20


def test_without_generated_play_there_is_no_verdict(season_report):
    teams = table(season_report, "teams")
    assert page_data(season_report / "report.html")["generated"] is None and teams.threat_built_goals.gt(0).all()
    assert not teams.columns.str.contains("benchmark|gain_goals").any()


def test_a_player_has_one_role(opposition_report):
    columns = {"actions/players": "role", "actions/spells": "role", "actions/stints": "role", "players": "position"}
    roles = pd.concat(table(opposition_report, name).set_index(["team", "player_id"])[c] for name, c in columns.items())
    assert (roles.groupby(level=[0, 1]).nunique() == 1).all()


def test_a_player_who_only_presses_is_listed(season_report):
    stints, players = table(season_report, "stints"), table(season_report, "players")
    without_ball = players[players.all_spells == 0]
    assert players.presses.sum() == stints.presses.sum() and len(players) == 33
    assert len(without_ball) > 0 and without_ball.pressing_count.gt(0).all() and without_ball.choice.isna().all()


def test_a_giveaway_is_never_a_best_possession_nor_a_goal_a_worst(match_report):
    possessions = table(match_report, "possessions")
    best, worst = (
        select_possession_moments(possessions.assign(gain_goals=gain), table(match_report, "actions/moments"))
        for gain in (0.1, -0.1)
    )
    assert set(best.ending[best.list == "best"]) == {"shot"} and set(worst.goal[worst.list == "worst"]) == {False}


def test_the_futures_are_ordered_by_goals_and_only_a_chance_has_ghosts(match_report):
    replays = page_data(match_report / "report.html")["generated"]["replays"]
    for row in table(match_report, "possessions").itertuples():
        typical, good, poor = futures = replays[row.possession]["futures"]
        assert good["goals"] >= typical["goals"] >= poor["goals"]
        assert {future["ending"] for future in futures} <= {"shot", "loss", "stoppage"}
        assert (replays[row.possession]["ghosts"] is not None) == (row.ending == "shot")


def test_a_player_who_was_never_observed_gains_no_space(match_report):
    assert ESTIMATED in set(table(match_report, "player_possessions").player_id)
    assert all(ESTIMATED not in set(table(match_report, name).player_id) for name in ("movers", "player_moments"))


def test_similar_spells_are_those_of_find_similar_spells(match_report, match):
    similar = table(match_report, "actions/similar").query("spell == 20")
    expected = arm_jax.find_similar_spells(arm_jax.load(), match, match, 20, count=5)
    assert similar[["similar_spell", "mirrored"]].values.tolist() == expected[["spell", "mirrored"]].values.tolist()
    np.testing.assert_allclose(similar.distance, expected.distance, atol=1e-3)


@pytest.mark.parametrize(
    ("given", "kept_apart"),
    [(("Ajax", "Away"), ("Ajax", "Away (simulated-0)")), (("Ajax", "Ajax"), ("Ajax (home)", "Ajax (away)"))],
)
def test_different_sides_never_share_a_name(given, kept_apart):
    match = disambiguate_teams(dataclasses.replace(simulate_match(seconds=5.0), home=given[0], away=given[1]), True)
    assert (match.home, match.away) == kept_apart


def test_a_season_has_a_page_for_each_match_and_tables_over_all(opposition_report, match_report):
    matches, possessions = table(opposition_report, "matches"), table(opposition_report, "possessions")
    assert possessions["rank"].tolist() == list(range(1, matches.possessions_judged.sum() + 1))
    first = (opposition_report / matches.page.iloc[0]).parent
    assert table(first, "possessions").gain_goals.equals(table(match_report, "possessions").gain_goals)
    assert set(table(first, "actions/similar").similar_match) == set(matches.match)
    assert (first / "clips.xml").exists() and len(table(opposition_report, "goals")) == 3


def test_an_opposition_report_is_about_its_team_alone(opposition_report):
    spells, passing = table(opposition_report, "actions/spells"), table(opposition_report, "actions/passing")
    open_play = spells[(spells.team == HOME) & (spells.action == "pass") & ~spells.restart]
    assert 0.9 * len(open_play) < passing.passes.sum() <= len(open_play) and open_play.match.nunique() == 2
    assert set(table(opposition_report, "actions/pressing").player_id) <= set(spells.player_id[spells.team == HOME])
    findings = table(opposition_report, "findings")
    assert findings.sure.dropna().between(0, 1).all() and findings.section.iloc[0] in ("build_up", "shape")
    assert findings.headline[findings.player_id != ""].str.contains(r" \(\d+\)").all()


def test_a_report_replaces_a_season_and_passes_over_an_empty_match(season_report, tmp_path):
    match, empty = simulate_match(seconds=20.0), simulate_match(1, 20.0)
    empty = dataclasses.replace(
        empty, id="empty", ball=empty.ball * [1, 0.01] + np.float32([0, 33])
    )  # on the touchline
    flags = flags_for(tmp_path, match, empty)
    (tmp_path / "data" / "empty" / "events.csv").unlink()
    shutil.copytree(season_report, flags.out)
    page = action.write_report(flags)
    assert "nobody is seen to pass" in page.read_text("utf-8")
    assert [path.name for path in flags.out.glob("by-match/*")] == ["match-simulated-0"]
    assert set(table(flags.out, "teams").team) == {"Home (simulated-0)", "Away (simulated-0)"}


def test_a_team_is_found_by_part_of_its_name():
    teams = [THIRD, "Real", "Real Betis"]
    assert [find_team(name, teams) for name in ("atletico", "real", "BETIS")] == teams
    for name, fault in [("Rea", "several teams; pass one of: Real, Real Betis"), ("Ajax", "no team")]:
        with pytest.raises(InputError, match=fault):
            find_team(name, teams)


def test_any_id_gets_a_folder_of_its_own():
    folders = assign_match_directories(["../a", "A", "a", "CON", "東京", ""])
    assert len(set(folders.values())) == 6 and all(name.count("/") == 1 and name.isascii() for name in folders.values())


@pytest.mark.parametrize("report", [action, possession])
def test_a_users_own_tables_are_never_overwritten(report, folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match=r"players\.csv is not part of the"):
        report.write_report(ReportFlags(data=(str(folder),), out=folder))
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_interpolated_data_is_refused_for_the_next_action(tmp_path):
    flags = flags_for(tmp_path, dataclasses.replace(simulate_match(seconds=20.0), interpolated=True))
    with pytest.raises(InputError, match="interpolated"):
        action.write_report(flags)
    assert not flags.out.exists()


def test_interpolated_data_is_benchmarked_and_counted_but_no_touch_is_judged(tmp_path):
    flags = flags_for(tmp_path, dataclasses.replace(simulate_match(seconds=30.0), interpolated=True))
    possession.write_report(dataclasses.replace(flags, team="Home"))
    assert table(flags.out, "actions/spells").empty and len(table(flags.out, "possessions")) > 0
    assert table(flags.out, "actions/teams").all_spells.sum() == len(table(flags.out, "actions/timeline")) > 0


def test_key_frames_give_a_possession_page_that_says_why_it_is_empty(tmp_path):
    match = simulate_match(seconds=90.0)
    between = ~np.isin(match.time_s, match.spells.start_s)
    flags = flags_for(
        tmp_path, dataclasses.replace(match, positions=np.where(between[:, None, None], np.nan, match.positions))
    )
    text = possession.write_report(flags).read_text("utf-8")
    assert "cannot be benchmarked" in text and "Use continuous tracking" in text
    assert pd.read_parquet(flags.out / "possessions.parquet").empty


def test_matches_seen_in_training_are_marked():
    matches = [simulate_match(seed, 20.0) for seed in range(3)]
    split = make_split(matches, test=["simulated-2"])
    coverage = Coverage(pd.DataFrame([survey_match(match, split) for match in matches]))
    assert coverage.tags == ["Seen in training: 2 of 3 matches"]
    assert list(coverage.table.status) == ["trained on it", "trained on it", "never saw it"]
    assert Coverage(coverage.matches.tail(1)).tags == []


def test_a_score_that_the_events_cannot_show_is_missing(tmp_path):
    flags = flags_for(tmp_path, simulate_match(seconds=30))
    (events_path,) = tmp_path.glob("data/*/events.csv")
    pd.read_csv(events_path).drop(columns="goal").to_csv(events_path, index=False)
    action.write_report(flags)
    assert table(flags.out, "matches")[["home_goals", "away_goals"]].isna().all(axis=None)
