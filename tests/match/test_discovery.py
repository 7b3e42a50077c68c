"""Files as people name, pack and arrange them: every match is read once, and nothing is passed over in silence."""

import dataclasses
import gzip
import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from arm_jax.core.errors import InputError
from arm_jax.core.match import duplicates, open_matches, read_match
from arm_jax.core.match.readers import archives, discovery
from arm_jax.core.outputs import Output
from tests.match.checks import assert_same, noted
from tests.match.deliveries import Delivery
from tests.simulate import match_tables, simulate_match, write_match

MATCHES = [simulate_match(seed=seed, seconds=20) for seed in range(5)]
TABLES = [dict(zip(("tracking", "events", "players"), match_tables(match), strict=True)) for match in MATCHES]


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FOOTBALL_JAX_CACHE", str(tmp_path_factory.mktemp("cache")))


def save(folder, match=0, **names):
    """Write some of a match's tables, as in `save(folder, tracking="a.csv")`."""
    folder.mkdir(parents=True, exist_ok=True)
    for table, name in names.items():
        frame = TABLES[match][table]
        frame.to_parquet(folder / name) if name.endswith(".parquet") else frame.to_csv(folder / name, index=False)
    return folder


def pack(folder, archive, inside=""):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        for path in folder.rglob("*"):
            zipped.write(path, inside + path.relative_to(folder).as_posix())
    shutil.rmtree(folder)
    return archive


def names(path):
    """For each match that is found, its files' names."""
    return [sorted(each.name for each in source.paths) for source in discovery.find_sources(path)]


def test_a_season_is_read_whole_whatever_its_files_are_called(tmp_path):
    for match, name in enumerate(["tracking.csv", "tracking (1).csv", "round3_tracking.csv", "tracking.txt", "x.csv"]):
        save(
            tmp_path / f"round {match}",
            match,
            tracking=name,
            events=["events (1).csv", "events-2.csv", "log.csv"][match % 3],
        )
    pack(tmp_path / "round 4", tmp_path / "round 4.zip", "export/")
    matches = open_matches(tmp_path)
    assert (matches.ids, matches.notes) == (tuple(f"round {match}" for match in range(5)), ())
    for match, true in zip(matches, MATCHES, strict=True):
        np.testing.assert_allclose(match.ball, true.ball, atol=1e-3)
        assert not match.spells_detected


NAMES = st.lists(st.sampled_from(["tracking", "events", "round3", "2017461", "(1)", "copy", "Köln", "v2"]), max_size=3)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(NAMES, st.sampled_from([".csv", ".txt", ".CSV"])), min_size=3, max_size=3))
def test_under_any_names_each_file_is_read_or_named(parts):
    files = ["_".join(words or ["x"]) + ending for words, ending in parts]
    assume(len({name.lower() for name in files}) == 3)
    with tempfile.TemporaryDirectory() as folder:
        for name, (match, table) in zip(files, [(0, "tracking"), (0, "events"), (1, "tracking")], strict=True):
            TABLES[match][table].head(5).to_csv(Path(folder, name), index=False)
        try:
            found = discovery.find(Path(folder))
        except InputError as error:
            assert any(name in str(error) for name in files)
            return
    read = [path.name for source in found.sources for path in source.paths]
    notes = " ".join([*found.notes, *(note for source in found.sources for note in source.notes)])
    assert sorted(source.lead.name for source in found.sources) == sorted(files[::2])
    assert read.count(files[1]) == 1 or (files[1] not in read and files[1] in notes)


def test_a_named_tracking_file_takes_its_own_files_from_beside_it(tmp_path):
    save(tmp_path, tracking="2017461_tracking.parquet", events="events.csv", players="squad.csv")
    (tmp_path / "match.json").write_text('{"interpolated": true}')
    (tmp_path / "holiday.zip").write_text("no archive at all")
    match = read_match(tmp_path / "2017461_tracking.parquet")
    assert match.interpolated and not match.spells_detected
    assert set(match.players.position) == set(MATCHES[0].players.position)


@pytest.mark.parametrize(
    "pattern", ["{n}_{table}.csv", "{table}_{n}.csv", "{table}/2024-05-0{n}.csv", "round{n} {table}.csv"]
)
def test_matches_in_one_folder_are_paired_by_their_names(tmp_path, pattern):
    for n in (1, 2):
        for table in ("tracking", "events"):
            path = tmp_path / pattern.format(n=n, table=table)
            save(path.parent, n, **{table: path.name})
    save(tmp_path, players="players.csv")
    found = [
        [path.relative_to(tmp_path).as_posix() for path in (s.lead, *s.files["events"], *s.files["players"])]
        for s in discovery.find_sources(tmp_path)
    ]
    assert found == [
        [pattern.format(n=n, table="tracking"), pattern.format(n=n, table="events"), "players.csv"] for n in (1, 2)
    ]


def test_another_matchs_events_are_not_taken(tmp_path):
    save(tmp_path, tracking="round3_tracking.csv")
    save(tmp_path, 1, events="round4_events.csv")
    with pytest.raises(InputError, match=r"round4_events\.csv: its name is of another match than round3_tracking"):
        read_match(tmp_path)
    save(tmp_path, events="round3_events.csv")
    match = read_match(tmp_path)
    assert not match.spells_detected and noted(match, "dropped", "passed over round4_events.csv")


@pytest.mark.parametrize(
    ("tracking", "events"),
    [
        ("2017461_tracking.csv", "events_20250517.csv"),
        ("2025-05-17.csv", "20250517 log.csv"),
        ("a_25fps.csv", "v2.csv"),
    ],
)
def test_dates_and_versions_in_names_are_not_taken_for_another_match(tmp_path, tracking, events):
    assert names(save(tmp_path, tracking=tracking, events=events)) == [sorted([tracking, events])]


def test_a_providers_only_metadata_is_taken_whatever_its_name(tmp_path):
    meta, raw = Delivery(MATCHES[0], 10).write("Tracab", tmp_path)
    meta.rename(tmp_path / "555123.xml")
    assert read_match(raw.rename(tmp_path / "901234.dat")).id == "7"


def test_candidates_that_differ_are_refused_and_copies_are_not(tmp_path):
    save(tmp_path, tracking="tracking (1).csv", events="events.csv")
    save(tmp_path, tracking="tracking.csv", events="events (1).csv")
    assert names(tmp_path) == [["events.csv", "tracking.csv"]]
    save(tmp_path, 1, events="events-2.csv")
    with pytest.raises(InputError, match=r"events-2\.csv.* differ, and each could be its events"):
        read_match(tmp_path)
    assert not read_match(tmp_path, events=tmp_path / "events.csv").spells_detected
    save(tmp_path, 1, tracking="tracking (1).csv")
    with pytest.raises(InputError, match=r"tracking\.csv and tracking \(1\)\.csv, which differ"):
        read_match(tmp_path)


def test_events_that_fit_two_matches_are_refused(tmp_path):
    save(tmp_path, tracking="cup.csv", events="events.csv")
    save(tmp_path, 1, tracking="league.csv")
    with pytest.raises(InputError, match=r"events\.csv: these events could belong to cup\.csv and league\.csv"):
        open_matches(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("b/tracking.csv", "a,b\n1,2\n", "no column named"),
        ("b/cup_tracking.json", "{}", "no readable tracking"),
        ("b/tracking.xls", "x", "save it as tracking.csv"),
        ("b/match.json", "{}", "no readable tracking"),
        ("b.zip", "PK", "cannot be unpacked"),
        ("b.7z", "x", "only .zip is read"),
        ("a/events.xml", "<log/>", "these events are empty, damaged or of no known format"),
    ],
)
def test_what_would_lose_a_match_or_its_events_is_refused(tmp_path, name, content, words):
    save(tmp_path / "a", tracking="tracking.csv")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=words):
        open_matches(tmp_path)


def test_harmless_files_are_named_and_results_are_not_matches(tmp_path):
    save(tmp_path / "a", tracking="tracking.csv")
    (tmp_path / "a" / "tracking_summary.csv").write_text("player,km\n1,9\n")
    save(tmp_path / "spells", events="events.csv")
    save(tmp_path / "1/2/3/4/5", 1, tracking="tracking.csv")
    with Output("a report", ("*.csv",)).writing(tmp_path / "report") as draft:
        save(draft, tracking="frames.csv", players="players.csv")
    matches = open_matches(tmp_path)
    assert matches.ids == ("a",)
    assert noted(matches[0], "dropped", "passed over tracking_summary.csv, of no known format")
    assert [note.replace(str(tmp_path), "") for note in matches.notes] == [
        "/1/2/3/4/5, which lies more than 4 folders down",
        "in /spells: events.csv, with no tracking beside",
    ]


def test_a_loose_match_does_not_hide_the_folders_beside_it(tmp_path):
    save(tmp_path, tracking="friendly.csv")
    save(tmp_path / "league", 1, tracking="tracking.csv")
    assert len(open_matches(tmp_path)) == 2
    assert noted(read_match(tmp_path), "dropped", "a match in a folder below")


@pytest.mark.parametrize("content", [[{"match_id": 1, "home_team": {"home_team_name": "N"}}], {"home": {"name": "N"}}])
def test_a_providers_own_match_json_is_not_taken_for_ours(tmp_path, content):
    Delivery(MATCHES[0], 10).write("Tracab", tmp_path)
    (tmp_path / "match.json").write_text(json.dumps(content))
    match = read_match(tmp_path)
    assert match.home == "Home" and noted(match, "dropped", "passed over match.json")


def test_pffs_release_as_delivered(tmp_path):
    paths = Delivery(MATCHES[0], 10).write("PFF", tmp_path / "flat")
    release = tmp_path / "release"
    contents = {"Metadata/{}.json": paths[0].read_bytes(), "Rosters/{}.json": paths[1].read_bytes()}
    contents |= {
        "Event Data/{}.json": b'[{"possessionEvents": {}}]',
        "Tracking Data/{}.jsonl.gz": gzip.compress(paths[2].read_bytes(), 1),
    }
    for pattern, content in contents.items():
        (release / pattern).parent.mkdir(parents=True)
        for match in (3812, 3813, 10517)[: 2 if "Tracking" in pattern else 3]:
            (release / pattern.format(match)).write_bytes(content + b"\0" * (match % 2) * ("Tracking" in pattern))
    expected = [[*[f"{match}.json"] * 3, f"{match}.jsonl.gz"] for match in (3812, 3813)]
    assert names(release) == names(release / "Tracking Data") == expected
    assert names(release / "Tracking Data" / "3813.jsonl.gz") == expected[1:]
    assert "10517.json" in discovery.find(release).notes[0]
    assert names(pack(release, tmp_path / "release.zip", "World Cup/")) == expected


def test_archives_of_a_table_of_a_match_and_of_a_season(tmp_path):
    expected = read_match(save(tmp_path / "plain", tracking="tracking.csv", events="events.csv"))
    one = save(tmp_path / "one", events="events.csv")
    pack(save(tmp_path / "x", tracking="tracking.csv"), one / "tracking.csv.zip")
    both = pack(save(tmp_path / "x", tracking="tracking.csv", events="events.csv"), tmp_path / "both.zip")
    beside = save(tmp_path / "beside", events="events.csv")
    pack(save(tmp_path / "x", tracking="tracking.csv", players="players.csv"), beside / "delivery.zip")
    for path in (one, one / "tracking.csv.zip", both, beside):
        assert_same(match := read_match(path), expected)
        assert not match.spells_detected
    for match in (1, 2):
        save(tmp_path / "x" / f"m{match}", match, tracking="tracking.csv")
    assert open_matches(pack(tmp_path / "x", both)).ids == ("m1", "m2")


def test_an_archive_stays_in_its_place_and_within_the_limits(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "match.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        for name in ("../../out.csv", "__MACOSX/._tracking.csv", "video.mp4", "a.csv", "/b.csv"):
            zipped.writestr(name, "0" * 1_000_000)
    place = archives.unpack(tmp_path / "match.zip")
    assert sorted(path.name for path in place.parents[2].parent.rglob("*.csv")) == ["a.csv", "b.csv"]
    monkeypatch.setattr(archives, "MAX_METADATA_BYTES", 1000)
    with pytest.raises(InputError, match="expands to 2 files of 2 MB, which is over the limits"):
        read_match(shutil.copy(tmp_path / "match.zip", tmp_path / "other.zip"))


def test_a_match_given_twice_counts_once(tmp_path, monkeypatch):
    save(tmp_path / "a copy", tracking="tracking.csv")
    write_match(MATCHES[0], tmp_path / "original")
    write_match(MATCHES[1], tmp_path / "other")
    noisy = MATCHES[0].ball + np.random.default_rng(0).normal(0, 0.1, MATCHES[0].ball.shape)
    Delivery(dataclasses.replace(MATCHES[0], ball=pd.DataFrame(noisy).ffill().to_numpy()), 10).write(
        "Tracab", tmp_path / "tracab"
    )
    matches = open_matches(tmp_path)
    assert matches.ids == ("simulated-0", "simulated-1")
    assert len(matches.notes) == 2 and all("the same play as" in note for note in matches.notes)
    monkeypatch.setattr(duplicates, "share_football", None)  # the verdicts are in the cache
    assert open_matches(tmp_path).notes == matches.notes


def test_of_an_interpolated_match_and_its_original_neither_is_chosen(tmp_path):
    write_match(MATCHES[0], tmp_path / "a")
    (save(tmp_path / "b", tracking="tracking.csv") / "match.json").write_text('{"interpolated": true}')
    with pytest.raises(InputError, match="one match, interpolated in one of them"):
        open_matches(tmp_path)
