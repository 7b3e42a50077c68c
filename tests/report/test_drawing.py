import csv
import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from arm_jax.core.drawing import pitch, style
from arm_jax.core.drawing.naming import match_clock
from arm_jax.core.drawing.play import cut_play
from arm_jax.core.drawing.spreadsheets import write_table
from tests.simulate import simulate_match


@pytest.mark.parametrize(
    ("period", "time_s", "clock"),
    [(1, 7.9, "0:07"), (1, 2790, "45+1:30"), (2, 0, "45:00"), (2, 2765, "90+1:05"), (4, 61, "106:01")],
)
def test_the_clock_is_the_stadiums(period, time_s, clock):
    assert match_clock(period, time_s) == clock


@given(st.lists(st.text("=+-@'\",;\t\r\n 1.aü"), min_size=1, max_size=6))
def test_no_cell_is_a_formula_and_parquet_is_exact(tmp_path_factory, names):
    stem = tmp_path_factory.mktemp("table") / "players"
    write_table(pd.DataFrame({"name": names, "gain": -1.5}), stem)
    assert list(pd.read_parquet(f"{stem}.parquet").name) == names
    with open(f"{stem}.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for name, row in zip(names, rows, strict=True):
        assert row["name"] in (name, "'" + name) and row["gain"] == "-1.5"
        if row["name"].lstrip().startswith(("=", "+", "-", "@")):
            float(row["name"])


@pytest.mark.parametrize("draw_lines", [pitch.draw_pitch, pitch.draw_markings])
def test_row_zero_of_a_map_is_at_the_bottom(draw_lines):
    canvas = FigureCanvasAgg(Figure())
    ax = draw_lines(100, 60, ax=canvas.figure.add_subplot())
    control = np.zeros((32, 50))
    control[:16, 25:] = 1
    assert pitch.draw_map(control, 100, 60, ax=ax) is ax
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255
    for place, colour in [((20, -15), 2), ((20, 15), 0), ((-20, -15), 0)]:
        x, y = ax.transData.transform(place).astype(int)
        np.testing.assert_allclose(pixels[y, x], to_rgb(style.CONTROL[colour]), atol=0.02)


@pytest.mark.parametrize(("period", "home", "sign"), [(1, True, 1), (1, False, -1), (2, True, -1), (2, False, 1)])
def test_a_play_attacks_to_the_right(period, home, sign):
    match = simulate_match(seconds=10.0, periods=2)
    positions, ball = cut_play(match, period, 2.0, 3.0, home).at(1.0)
    frame = (period - 1) * 100 + 30
    np.testing.assert_allclose(positions, sign * match.positions[frame], atol=1e-4)
    np.testing.assert_allclose(ball, sign * match.ball[frame], atol=1e-4)
    assert positions[0 if home else 11, 0] < -40


def test_players_who_were_not_observed_are_marked_as_estimates():
    match = simulate_match(seconds=10.0)
    observed = np.ones(match.goalkeeper.shape, bool)
    observed[:, 3] = observed[20:, 7] = False
    play = cut_play(dataclasses.replace(match, observed=observed), 1, 0.0, 4.0, True)
    assert [list(np.flatnonzero(play.estimated_at(time_s))) for time_s in (1.0, 3.0)] == [[3], [3, 7]]


def test_a_gap_is_not_filled_with_invented_movement():
    match = simulate_match(seconds=10.0)
    positions, ball = match.positions.copy(), match.ball.copy()
    positions[21:60] = ball[21:60] = np.nan
    play = cut_play(dataclasses.replace(match, positions=positions, ball=ball), 1, 0.0, 8.0, True)
    players, ball = play.at(5.0)
    np.testing.assert_array_equal(players, match.positions[20])
    assert np.isnan(ball).all()
