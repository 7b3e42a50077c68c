import dataclasses
import io
from xml.etree import ElementTree

import imageio_ffmpeg
import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import arm_jax
import pcm_jax
from arm_jax import report as action
from arm_jax.core.drawing import clips, pitch
from arm_jax.core.errors import InputError
from arm_jax.model.mixture import Mixture
from arm_jax.report import marks
from arm_jax.report.pictures import moment_scene
from arm_jax.report.timeline import build_timeline
from pcm_jax import report as possession
from pcm_jax.benchmark.possessions import benchmark_match
from pcm_jax.report.pictures import possession_scene
from tests.report.names import AWAY, HOME


@pytest.fixture(scope="module")
def spell(match):
    """A short completed pass by a side that really attacks to the left."""
    spells = match.spells
    wait_s, home = spells.end_s - spells.start_s, match.players.is_home[spells.player]
    return np.flatnonzero(spells.success & (wait_s > 0.45) & (wait_s < 1) & home & (spells.period == 2))[0]


@pytest.fixture(scope="module")
def moment(match, spell):
    return action.find_moment(arm_jax.load(), match, 2, match.spells.start_s[spell] + 0.3)


@pytest.fixture(scope="module")
def benchmark(match):
    return benchmark_match(pcm_jax.load(), match)


@pytest.fixture(scope="module")
def replay(benchmark):
    table = benchmark.possessions.query("end_s - start_s >= 1")  # in a shorter one, nobody gains or loses space
    return possession.replay_possession(benchmark, table.possession[(table.end_s - table.start_s).idxmin()])


def svg_texts(draw, subject):
    ax = Figure().add_subplot()
    assert draw(subject, ax=ax) is ax
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(file := io.StringIO(), format="svg")
    return "\n".join(node.text or "" for node in ElementTree.fromstring(file.getvalue()).iterfind(".//{*}text"))


def test_a_moment_holds_the_models_prediction_on_a_turned_pitch(match, spell, moment):
    spells, play = match.spells, moment.play
    table = arm_jax.predict_match(arm_jax.load(), match)
    rows = table[(table.period == 2) & np.isclose(table.time_s, spells.start_s[spell] + 0.3)]
    outlook, receiver = moment.outlook_at(moment.still_s), spells.receiver[spell]
    expected = rows.probability[rows.receiver_id == match.players.id[receiver]].item()
    assert outlook.pass_probs[moment.receiver] == pytest.approx(expected, abs=1e-3)
    assert play.columns[moment.receiver] == receiver
    assert moment.outcome == f"Pass to {match.players.name[receiver]}"
    np.testing.assert_allclose(moment.action_xy, -spells.end_xy[spell], atol=1e-3)
    assert np.hypot(*(arm_jax.mixture_mean_m(outlook.place) - play.at(moment.still_s)[0][moment.carrier])) < 8
    assert np.hypot(*(moment.arrival_xy - play.positions[-1, moment.receiver])) < 1


def test_a_moment_shows_the_values_of_option_table_and_names_the_best(match, spell, moment):
    expected = arm_jax.option_table(arm_jax.load(), match, np.arange(len(match.spells)) == spell).query(
        "at_first_touch"
    )
    options = pd.DataFrame(moment.outlooks[0].options)
    np.testing.assert_allclose(options.value_goals, expected.value_goals, atol=1e-5)
    assert options.best.tolist() == expected.best.tolist()
    texts = svg_texts(lambda moment, ax: action.draw_moment(moment, 0.0, ax=ax), moment)
    assert "Best option: " in texts and f"{expected.value_goals[expected.best].item():+.3f} goals" in texts


def test_the_retention_chart_follows_the_length_of_a_half(match, monkeypatch):
    short = dataclasses.replace(match)
    monkeypatch.setattr(type(match), "half_minutes", 30)
    value = arm_jax.load(model="value")
    timeline = build_timeline(value, short, arm_jax.judge_match(arm_jax.load(), short, value=value))
    ax = action.draw_retention(timeline[timeline.judged], ax=Figure().add_subplot())
    assert 30 < ax.lines[0].get_xdata().max() < 32


def test_the_cloud_holds_its_stated_shares(moment):
    place = Mixture(np.zeros(1), np.array([[10.0, -5.0]]), np.array([2.0]))
    outlines = marks.cloud(moment.outlooks[0]._replace(place=place))
    radii_m = [np.hypot(*(outline - [10, -5]).T).mean() for outline in outlines]
    np.testing.assert_allclose(radii_m, 2 * np.sqrt(-2 * np.log1p(-np.array(marks.CLOUD_SHARES))), rtol=0.04)


def test_untracked_seconds_break_the_value_curve(benchmark):
    row = benchmark.possessions.loc[benchmark.possessions.tracked_share.idxmin()]
    ax = possession.draw_value(possession.replay_possession(benchmark, row.possession), ax=Figure().add_subplot())
    _, real, end = ax.lines
    assert np.isnan(real.get_ydata()[: int(row.end_s - row.start_s)]).any()
    assert end.get_xdata()[0] == pytest.approx(row.end_s - row.start_s)


def test_names_stay_text_in_every_picture(match, moment, replay, match_report):
    assert moment.play.names[moment.carrier] in svg_texts(action.draw_moment, moment)
    assert replay.play.team in svg_texts(possession.draw_control, replay)
    whole = svg_texts(possession.draw_possession, replay)
    assert replay.play.team in whole and replay.players.name[~replay.players.goalkeeper].iloc[0] in whole
    spells = pd.read_parquet(match_report / "actions/spells.parquet")
    for texts in (
        svg_texts(action.draw_retention, spells),
        svg_texts(lambda m, ax: pitch.draw_frame(m, 0, ax=ax), match),
    ):
        assert HOME in texts and AWAY in texts


@pytest.mark.parametrize("kind", ["moment", "possession"])
def test_a_clips_frame_equals_the_whole_figure_drawn_afresh(kind, moment, replay):
    scene = (moment_scene(moment) if kind == "moment" else possession_scene(replay))._replace(duration_s=0.4)
    frames = [frame.copy() for frame in clips.render(scene)]
    scene.figure.canvas.draw()
    assert len(frames) == 5 and (frames[0] != frames[-1]).any()
    assert (np.abs(frames[-1].astype(int) - scene.figure.canvas.buffer_rgba()) > 8).mean() < 1e-4


def test_every_format_is_written(moment, replay, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no system ffmpeg
    assert Image.open(action.export_moment(moment, tmp_path / "new" / "a.PNG")).format == "PNG"
    assert ElementTree.parse(possession.export_possession(replay, tmp_path / "a.svg")).getroot().tag.endswith("svg")
    gif = Image.open(action.export_moment(moment, tmp_path / "-a b.gif"))
    assert gif.n_frames == len(clips.frame_times_s(moment.play.times_s[-1]))
    frames, _ = imageio_ffmpeg.count_frames_and_secs(possession.export_possession(replay, tmp_path / "a.mp4"))
    assert frames == len(clips.frame_times_s(replay.play.times_s[-1]))


def test_a_failed_export_keeps_the_older_file(moment, tmp_path, monkeypatch):
    path = tmp_path / "a.mp4"
    path.write_bytes(b"older")
    monkeypatch.setitem(clips._ENCODINGS, ".mp4", "-c:v no-such-codec")
    with pytest.raises(OSError, match="could not write the clip"):
        action.export_moment(moment, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"older"


def test_bad_requests_name_the_remedy(match, moment, benchmark, tmp_path):
    with pytest.raises(InputError, match=r"end it in \.png"):
        action.export_moment(moment, tmp_path / "a.avi")
    with pytest.raises(InputError, match="nobody on the ball"):
        action.find_moment(arm_jax.load(), match, 3, 10.0)
    with pytest.raises(InputError, match="no judged possession"):
        possession.replay_possession(benchmark, 10_000)
