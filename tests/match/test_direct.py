"""The direct readers, on a simulated match written in each provider's format, with kloppy as a second opinion."""

import bz2
import gzip
import json
import re
import shutil
import tempfile
from compression import zstd
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kloppy import pff, secondspectrum, skillcorner, sportec, tracab

from arm_jax.core.errors import InputError
from arm_jax.core.match import read_match
from arm_jax.core.match.readers import discovery, provider_files, streams
from arm_jax.core.match.readers.direct import assembly
from arm_jax.core.match.readers.direct import sportec as direct_sportec
from arm_jax.core.match.readers.tracking_sources import read_tracking
from tests.match.checks import noted
from tests.match.deliveries import ESTIMATED, KICK_OFF, PROVIDERS, Delivery
from tests.simulate import simulate_match

pytestmark = pytest.mark.filterwarnings("ignore:.*(pitch dimensions|orientation of dataset)")
HZ = 25
TRUE = simulate_match(seed=5, seconds=8, hz=HZ, periods=2)
DELIVERY = Delivery(TRUE, HZ)
KLOPPY = {"Tracab": tracab.load, "SkillCorner": skillcorner.load, "Second Spectrum": secondspectrum.load}
KLOPPY |= {"PFF": pff.load_tracking, "Sportec": sportec.load_tracking}
MARKS_ESTIMATES = ("SkillCorner", "PFF", "CDF")


def read(folder):
    (source,) = discovery.find_sources(folder)
    return read_tracking(source, None, None)


def in_true_order(feed):
    shirts = [
        int(number) - 1 + 11 * (not home)
        for number, home in zip(feed.players.number, feed.players.is_home, strict=True)
    ]
    return np.argsort(shirts)


def assert_true(feed):
    np.testing.assert_array_equal(feed.period, TRUE.period)
    np.testing.assert_allclose(feed.time_s, TRUE.time_s, atol=1e-3)
    np.testing.assert_allclose(feed.positions[:, in_true_order(feed)], TRUE.positions, atol=0.006)
    np.testing.assert_allclose(feed.ball, DELIVERY.ball, atol=0.006)


def rewrite(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count
    path.write_text(text)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Every file spans several blocks, which end in the middle of frames."""
    monkeypatch.setattr(streams, "BLOCK_BYTES", 150_001)


@pytest.fixture(scope="module")
def delivered(tmp_path_factory):
    return {provider: DELIVERY.write(provider, tmp_path_factory.mktemp("direct")) for provider in PROVIDERS}


@pytest.fixture
def copy(delivered, tmp_path):
    return lambda provider: [Path(shutil.copy(path, tmp_path)) for path in delivered[provider]]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_match_that_was_written_comes_back(provider, delivered):
    feed = read(delivered[provider][0].parent)
    assert_true(feed)
    assert (feed.id, feed.date, feed.pitch_length, feed.pitch_width) == ("7", "2024-01-01", 105, 68)
    assert (feed.home, feed.away) == (("Home", "Away") if provider == "Tracab" else ("North", "South"))
    if provider not in ("Tracab", "Sportec"):
        assert feed.home_attacks_right == {1: True, 2: False}
    if provider == "SkillCorner":
        assert feed.dead is None
    else:
        np.testing.assert_array_equal(~feed.dead, DELIVERY.alive)


@pytest.mark.parametrize("provider", KLOPPY)
def test_kloppy_reads_the_same(provider, delivered):
    paths = delivered[provider]
    ours, theirs = read(paths[0].parent), read_tracking(KLOPPY[provider](*paths, coordinates="tracab"), None, None)
    smoothing_m = [0.5, 0] if provider == "PFF" else 0  # kloppy reads PFF's smoothed fields, and we the raw ones
    assert list(ours.players) == list(theirs.players)
    np.testing.assert_allclose(ours.time_s, theirs.time_s, atol=1e-4)
    np.testing.assert_allclose(ours.positions + smoothing_m, theirs.positions, atol=1e-3)
    np.testing.assert_array_equal(ours.dead, theirs.dead)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_estimated_positions_are_marked_and_counted(provider, delivered):
    match = read_match(delivered[provider][-1])
    if provider in MARKS_ESTIMATES:
        assert np.flatnonzero(~match.observed[:, in_true_order(match)].any(axis=0)).tolist() == list(ESTIMATED)
        assert noted(match, "read", f"9% of the players' positions are {provider}'s estimates")
    else:
        assert match.observed is None


@pytest.mark.parametrize("provider", PROVIDERS)
def test_windows_line_ends_a_byte_order_mark_and_compression_change_nothing(provider, copy):
    for path in (paths := copy(provider)):
        content = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(content, 1))
        path.unlink()
    assert_true(read(paths[0].parent))


@pytest.mark.parametrize("indent", [None, 1])
def test_frames_may_stand_in_one_json_list(copy, indent):
    *_, raw = copy("SkillCorner")
    raw.write_text(json.dumps([json.loads(line) for line in raw.read_text().splitlines()], indent=indent))
    assert_true(read(raw.parent))
    text = raw.read_text()
    raw.write_text(text[: text.rindex("}") + 1])
    with pytest.raises(InputError, match="the list of frames does not close"):
        read(raw.parent)


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"\n", ""),
        (r'"', "'"),
        (r"(<Frame [^>]*)/>", r"\1></Frame>"),
        (r'(N="\d+7" T="[^"]*") (X="[^"]*") (Y="[^"]*")', r"\1 \3 \2"),
        (r'(N="\d+7" [^>]*) A="0.40"', r"\1"),
    ],
)
def test_sportecs_xml_may_be_laid_out_in_any_way(copy, pattern, replacement):
    *_, raw = copy("Sportec")
    rewrite(raw, pattern, replacement)
    assert_true(read(raw.parent))


@pytest.mark.parametrize("provider", PROVIDERS)
@settings(max_examples=6, deadline=None, derandomize=True)
@given(share=st.floats(0.1, 0.99), lost=st.sampled_from(["the rest", "the line's end", "a disk block"]))
def test_a_file_that_lost_a_part_is_refused(provider, delivered, share, lost):
    *others, raw = delivered[provider]
    content = raw.read_bytes()
    start = content.rindex(b"\n", 0, int(share * len(content))) + 1
    stop = content.index(b"\n", start)
    at = start + max(int(0.9 * share * (stop - start)), 2)
    rest = {"the rest": b"", "the line's end": content[stop:], "a disk block": bytes(512) + content[at + 512 :]}[lost]
    with tempfile.TemporaryDirectory() as folder:
        for path in others:
            shutil.copy(path, folder)
        (Path(folder) / raw.name).write_bytes(content[:at] + rest)
        with pytest.raises(InputError, match=rf"{raw.name}: not readable.*cut off"):
            read(Path(folder))


@pytest.mark.parametrize("provider", sorted(set(PROVIDERS) - {"Sportec"}))
def test_a_file_cut_between_two_lines_stops_before_the_final_whistle(provider, copy, monkeypatch):
    monkeypatch.setattr(provider_files, "LONGEST_CLIP_S", 1)
    monkeypatch.setattr(provider_files, "EARLY_END_S", 1)
    *_, raw = copy(provider)
    lines = raw.read_text().splitlines(keepends=True)
    raw.write_text("".join(lines[:300]))
    with pytest.raises(InputError, match="cut off, after 0 of period 2"):
        read(raw.parent)
    raw.write_text("".join(lines[:200]))
    assert noted(read(raw.parent), "dropped", "period 2 is in the metadata but has no tracking")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_file_that_expands_past_the_limits_is_refused_early(provider, copy, monkeypatch):
    """The file's checksum is spoilt, so reading it to its end would give another message."""
    monkeypatch.setattr(streams, "PROJECT_FROM_BYTES", 1 << 20)
    monkeypatch.setattr(assembly, "MAX_FRAMES", 50_000)
    monkeypatch.setattr(direct_sportec, "MAX_POSITIONS", 1_000_000)
    *_, raw = copy(provider)
    content = raw.read_bytes()
    head, body = b"", content
    if provider == "Sportec":
        head, body = re.match(rb"(?s)(.*?)(<FrameSet.*</FrameSet>)", content).groups()
    raw.unlink()
    raw.with_name(f"{raw.name}.gz").write_bytes(gzip.compress(head) + gzip.compress(body, 1) * 200 + b"spoilt")
    with pytest.raises(InputError, match="limit"):
        read(raw.parent)


def test_endless_metadata_and_an_endless_line_are_refused(copy):
    meta, raw = copy("Tracab")
    padding = bz2.compress(b" " * (1 << 20))
    for path, words in ((raw, "no frame ends within"), (meta, "more bytes than the limit")):
        path.with_name(f"{path.name}.bz2").write_bytes(bz2.compress(path.read_bytes()) + padding * 20_000)
        path.unlink()
        with pytest.raises(InputError, match=words):
            read(raw.parent)


@pytest.mark.parametrize(
    ("provider", "pattern"),
    [
        ("Tracab", r' (dtDate|iFrameRateFps|fPitch\w+)="[^"]*"|(?<=match) iId="7"'),
        ("Sportec", r' (MatchDay|Result|KickoffTime|Starting|\w+Name|Pitch.)="[^"]*"|<(TrainerStaff|OtherGame)[^>]*>'),
        ("SkillCorner", r'"(date_time|\w+_score|\w+_name|start_time|referees|pitch_length)": [^,}]*, '),
        ("Second Spectrum", r'"(fps|year|description|\w+Score|\w+OptaId|optaId|pitch\w+|position)": [^,}]*, '),
        ("PFF", r'"(date|week|fps|season|length)": [^,}]*, '),
        ("CDF", r'"(pitch_length|name|frame_id_\w+)": [^,}]*, |"tracking": [^}]*}, '),
    ],
)
def test_metadata_may_lack_its_optional_fields(provider, pattern, copy):
    meta, *_ = copy(provider)
    rewrite(meta, pattern, "")
    assert_true(read(meta.parent))


def test_pff_without_raw_positions_falls_back_on_the_smoothed_ones_and_says_so(copy):
    *_, raw = copy("PFF")
    rewrite(raw, r'"(homePlayers|awayPlayers|balls)": \[[^\]]*\]', r'"\1": null')
    feed = read(raw.parent)
    np.testing.assert_allclose(feed.positions[:, in_true_order(feed)], TRUE.positions + np.array([0.5, 0]), atol=0.006)
    assert noted(feed, "read", "only PFF's smoothed positions")
    assert feed.kick_off_s == pytest.approx({1: 400, 2: 4000})


def test_pffs_confidence_marks_no_estimate_and_shirts_may_be_numbers(copy):
    *_, raw = copy("PFF")
    rewrite(raw, r'"jerseyNum": "(\d+)", ("confidence": "\w+"), "visibility": "\w+"', r'"jerseyNum": \1, \2')
    assert_true(feed := read(raw.parent))
    assert feed.observed is None


def test_pffs_csv_metadata_lists_every_match_of_the_delivery(copy):
    meta, rosters, raw = copy("PFF")
    (match,), players = (json.loads(path.read_text()) for path in (meta, rosters))
    other = match | {"id": "8", "homeTeam": {"id": "1", "name": "Other"}, "homeTeamStartLeft": False}
    pd.DataFrame([other, match]).to_csv(raw.with_name("metadata.csv"), index=False)
    players[0]["player"]["nickname"] = "Jörg O'Neill"
    strangers = [each | {"game_id": 8, "player": {"id": "1", "nickname": "Stranger"}} for each in players]
    listed = pd.DataFrame(strangers + [each | {"game_id": 7} for each in players])
    listed.to_csv(raw.with_name("rosters.csv"), index=False, encoding="cp1252")
    meta.unlink()
    rosters.unlink()
    assert_true(feed := read(raw.parent))
    assert (feed.id, feed.home, feed.home_attacks_right) == ("7", "North", {1: True, 2: False})
    assert feed.players.name[0] == "Jörg O'Neill"
    assert noted(feed, "inferred", "rosters.csv is not UTF-8")
    with pytest.raises(InputError, match="none of its 2 matches has the id of 9"):
        read(raw.rename(raw.with_name("9.jsonl")).parent)


def test_second_spectrums_nested_metadata_and_an_insight_feed_beside_it(copy):
    path, raw = copy("Second Spectrum")
    meta = json.loads(path.read_text()) | {"pitchLength": 101.0, "homeScore": 2}
    meta["id"] = meta.pop("ssiId")
    for side in ("home", "away"):
        players = [
            {"name": each["name"], "number": str(each["number"]), "externalIds": {"optaId": each["optaId"]}}
            for each in meta.pop(f"{side}Players")
        ]
        meta[f"{side}Team"] = {"players": players}
    path.write_text(json.dumps({"fps": meta.pop("fps"), "data": meta}))
    raw.with_name("insight.jsonl").write_text('{"frameIdx": 3, "optaEvent": null}\n')
    assert_true(feed := read(raw.parent))
    assert (feed.id, feed.home, feed.pitch_length, feed.stated_score) == ("7", "North", 101, (2, 0))
    assert (feed.players.id[0], feed.players.name[0]) == ("101", "Player 101")


def test_cdfs_venue_result_and_landmarks(copy):
    meta, raw = copy("CDF")
    rewrite(meta, r'"stadium": \{"id": "1", "pitch_length": 105.0', '"venue": {"id": "1", "pitch_length": 101.0')
    rewrite(meta, '"whistles"', '"result": {"final": {"home": 1, "away": 3}}, "whistles"')
    landmarks = Path(shutil.copy(raw, raw.with_name("limbs.jsonl")))
    rewrite(landmarks, r'("x": [^}]*"is_visible": \w+)', r'"landmarks": [{"name": "head", \1}]')
    assert_true(feed := read(raw.parent))
    assert (feed.pitch_length, feed.stated_score) == (101, (1, 3))
    assert noted(feed, "dropped", "limbs.jsonl")


@pytest.mark.parametrize(
    ("provider", "pattern", "replacement"),
    [("Sportec", '"0:0"', '"0:4"'), ("SkillCorner", '"away_team_score": 0', '"away_team_score": 4')],
)
def test_the_stated_score_is_read(provider, pattern, replacement, copy):
    meta, _ = copy(provider)
    rewrite(meta, pattern, replacement)
    assert read(meta.parent).stated_score == (0, 4)


@pytest.mark.parametrize(("stated", "expected"), [("02.03.2024 15:00", "2024-03-02"), ("02/03/2024 15:00", "")])
def test_a_providers_date_is_iso_or_unknown(stated, expected, copy):
    meta, _ = copy("Tracab")
    rewrite(meta, "2024-01-01 12:00:00", stated)
    feed = read(meta.parent)
    assert (feed.date, noted(feed, "dropped", "ambiguous")) == (expected, not expected)


@pytest.mark.parametrize(
    ("provider", "pattern", "replacement"),
    [
        ("SkillCorner", '"id": 105,', '"id": 105, "red_card": 1,'),
        ("CDF", '"stadium"', '"events": {"cards": [{"player_id": "105", "type": "second_yellow_card"}]}, "stadium"'),
    ],
)
def test_red_cards_in_the_metadata(provider, pattern, replacement, copy):
    meta, _ = copy(provider)
    assert read(meta.parent).red_cards is None
    rewrite(meta, pattern, replacement)
    assert [card[:2] for card in read(meta.parent).red_cards] == [("105", 2)]


def test_zstandard_files_are_read_and_a_damaged_one_is_refused(copy):
    _, raw = copy("Tracab")
    compressed = raw.with_name(f"{raw.name}.zst")
    compressed.write_bytes(zstd.compress(raw.read_bytes()))
    raw.unlink()
    assert_true(read(raw.parent))
    compressed.write_bytes(bytes(4) + compressed.read_bytes())
    with pytest.raises(InputError, match=r"zst: cannot be read"):
        read(raw.parent)


def test_cdf_is_timed_by_its_timestamps_or_else_by_its_frame_numbers(copy):
    meta, raw = copy("CDF")
    raw.write_text("".join(raw.read_text().splitlines(keepends=True)[50:]))
    rewrite(raw, r"\.\d+\+00:00", "Z")
    feed = read(raw.parent)
    np.testing.assert_allclose(feed.time_s, TRUE.time_s[50:], atol=1e-3)
    assert feed.kick_off_s[1] == KICK_OFF.timestamp()
    meta.unlink()
    with pytest.raises(InputError, match="its frames have no exact times"):
        read(raw.parent)


def test_cdfs_own_match_json_gives_the_names(copy):
    meta, _ = copy("CDF")
    players = [{"id": "101", "first_name": "Ann", "last_name": "Berg", "position": "GK", "has_played": True}]
    meta.with_name("match.json").write_text(json.dumps({"match": {"id": "7"}, "teams": {"home": {"players": players}}}))
    feed = read(meta.parent)
    assert feed.players[0][:4] == ("101", "Ann Berg", "1", "GK")
