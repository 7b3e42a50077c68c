import dataclasses

import numpy as np
import pytest

from arm_jax.core.match.labels.dismissals import add_dismissals
from arm_jax.core.match.record import Action, Players
from arm_jax.tactics.players import build_minutes_table, build_player_table
from tests.simulate import simulate_match


def build_changed_match():
    """Two periods of 10 minutes. A substitute replaces h08 after 14 minutes, and a06 leaves unreplaced after 12."""
    match = simulate_match(seconds=600.5, hz=2, periods=2)
    minute, columns = match.time_s / 60 + 10 * (match.period - 1), [*range(22), 7]
    positions = match.positions[:, columns]
    positions[minute > 14, 7] = positions[minute < 14, 22] = positions[minute > 12, 16] = np.nan
    players = Players(
        *((*texts, "sub") for texts in list(match.players._asdict().values())[:4]), match.players.is_home[columns]
    )
    arrays = {name: getattr(match, name)[:, columns] for name in ("velocities", "goalkeeper")}
    return dataclasses.replace(match, positions=positions, players=players, **arrays)


@pytest.mark.parametrize(
    ("red_cards", "column", "note"),
    [([("a06", 2, np.nan)], "red_card", "red card: Player a06"), (None, "left_unreplaced", "Player a06 (Away) left")],
)
def test_substitutions_and_red_cards_set_the_minutes(red_cards, column, note):
    match = build_changed_match()
    match = add_dismissals(match, red_cards, match.players.id)
    table = build_minutes_table(match).set_index("player_id")
    assert table.loc[["h08", "sub", "a06", "a07"], "minutes"].tolist() == pytest.approx([14, 6, 12, 20])
    assert table.index[~table["started"]].tolist() == ["sub"]
    assert table.index[table[column]].tolist() == ["a06"]
    assert table[["red_card", "left_unreplaced"]].sum(axis=None) == 1
    assert note in match.notes[-1][1]


def test_a_goalkeeper_whom_the_camera_misses_at_both_ends_plays_the_whole_match():
    match = build_changed_match()
    match.positions[:200, 0] = match.positions[-200:, 0] = np.nan
    assert build_minutes_table(match).loc[0, ["minutes", "started"]].tolist() == [20, True]


def test_figures_per_90_divide_totals_by_minutes(model, match):
    table = build_player_table(model, [match, dataclasses.replace(match, id="replay")]).set_index("player_id")
    pass_counts = np.bincount(match.spells.player[match.spells.action == Action.PASS], minlength=22)
    table = table.loc[list(match.players.id)]
    assert table["passes"].tolist() == (2 * pass_counts).tolist()
    np.testing.assert_allclose(table["passes_per_90"], pass_counts * 90 / (2 * 59.9 / 60))
    assert table[["matches", "starts", "red_cards"]].drop_duplicates().to_numpy().tolist() == [[2, 2, 0]]
