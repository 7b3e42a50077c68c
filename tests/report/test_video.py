from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kloppy import sportscode

from arm_jax.core.drawing import video
from arm_jax.core.errors import InputError
from tests.report.names import AWAY, HOME, NAMES, TRANSFERRED
from tests.report.pages import table

HALVES = {1: 2820.4, 2: 2900.0}


def codes(path):
    return sportscode.load(str(path)).codes


@given(st.integers(-600, 20_000))
def test_a_clock_reads_back(seconds):
    assert video.parse_kickoffs([f"2={video.video_time(seconds)}"]) == {"": {2: seconds}}


def test_clocks_may_be_minutes_or_seconds_and_name_their_match():
    assert video.parse_kickoffs(["1=65:40", "2=12.5", "a:b:1=3:12"]) == {"": {1: 3940, 2: 12.5}, "a:b": {1: 192}}


@pytest.mark.parametrize(
    ("texts", "matches", "remedy"),
    [
        (["0:03:12"], "a", "as 2=1:05:40"),
        (["1=0:61"], "a", "as 2=1:05:40"),
        (["1=5", "1=6"], "a", "period 1 twice"),
        (["1=5"], "a", "has a period 2"),
        (["1=5", "2=9"], "ab", "must name the match"),
        (["c:1=5"], "ab", "not in this report"),
    ],
)
def test_a_kickoff_that_could_misplace_clips_is_refused(texts, matches, remedy):
    with pytest.raises(InputError, match=remedy):
        video.video_clocks(video.parse_kickoffs(texts), dict.fromkeys(matches, HALVES))


def test_without_a_kickoff_the_periods_follow_each_other():
    clocks = video.video_clocks(video.parse_kickoffs(["a:1=5", "a:2=3600"]), {"a": HALVES, "b": HALVES, "c": {2: 60}})
    assert [tuple(clock) for clock in clocks.values()] == [
        ({1: 5, 2: 3600}, True),
        ({1: 0, 2: 2821}, False),
        ({2: 2700}, False),
    ]


def test_clips_stay_inside_the_video_and_their_labels_inside_xml(tmp_path):
    clips = pd.DataFrame({"period": 1, "start_s": [10.0, 32.0], "clip_end_s": [12.0, 33.0], "name": "A\x07 <b>"})
    clips = video.VideoClock({1: -30.0}, True).stamp_clips(clips, "clip_end_s")
    clips = clips.assign(team="T", kind="Goal", outcome="", fixture="T v U")
    video.write_clips(clips, tmp_path / "clips.xml")
    (code,) = codes(tmp_path / "clips.xml")
    assert (code.timestamp.total_seconds(), code.end_timestamp.total_seconds(), code.labels["Player"]) == (
        0,
        6,
        "A  <b>",
    )


def test_clips_and_tables_follow_the_videos_clock(match_report):
    for name in ("possessions", "moments", "goals", "actions/spells", "actions/moments"):
        timed = table(match_report, name)
        expected_s = timed.period.map({1: 192, 2: 3940}).tolist()
        assert (timed.video_s - timed.start_s).tolist() == pytest.approx(expected_s, abs=1e-3)
    possessions = table(match_report, "moments").query("list in ('best', 'worst')")
    moments = pd.concat([table(match_report, "actions/moments"), possessions]).sort_values("video_s", kind="stable")
    clips = codes(match_report / "clips.xml")
    assert [clip.timestamp.total_seconds() for clip in clips] == pytest.approx((moments.video_s - 5).tolist(), abs=0.01)
    labels = [[clip.labels[group] for group in ("Team", "Player", "Kind")] for clip in clips]
    assert labels == moments[["team", "name", "kind"]].values.tolist()
    assert set(moments.team) == {HOME, AWAY} and set(moments.name) <= set(NAMES) and "Goal" in set(moments.kind)


def test_each_code_has_one_coloured_row(match_report):
    root = ElementTree.parse(match_report / "clips.xml").getroot()
    row_codes = sorted(code.text for code in root.iterfind("ROWS/row/code"))
    assert row_codes == sorted({code.text for code in root.iterfind("ALL_INSTANCES/instance/code")})
    assert all(0 <= int(row.findtext(channel)) < 2**16 for row in root.iterfind("ROWS/row") for channel in "RGB")


def test_each_findings_moments_are_in_its_matches_clips(opposition_report):
    clips = [clip.code for path in opposition_report.glob("by-match/*/clips.xml") for clip in codes(path)]
    findings = table(opposition_report, "findings")
    assert [clips.count(code) for code in findings.topic + ": " + findings.headline] == findings.moments.tolist()


def test_a_selection_adds_its_moments_to_the_clips(season_report):
    clips = [clip for clip in codes(season_report / "clips.xml") if clip.code.endswith(f"player_id={TRANSFERRED}")]
    assert len(clips) == (table(season_report, "timeline").player_id == TRANSFERRED).sum() > 0
