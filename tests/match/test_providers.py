"""One contract for every provider, on the files that kloppy ships: from a folder, and as a kloppy dataset."""

import functools
import gzip
import json
import re
import shutil
from pathlib import Path

import kloppy
import numpy as np
import pandas as pd
import pytest
from kloppy import hawkeye, metrica, pff, secondspectrum, signality, skillcorner, sportec, statsperform, tracab

from arm_jax.core.errors import InputError
from arm_jax.core.match import open_matches, read_match
from arm_jax.core.match.readers import provider_files

FILES = Path(kloppy.__file__).parent / "tests" / "files"
pytestmark = pytest.mark.filterwarnings("ignore:.*(pitch dimensions|orientation of dataset)")
METRICA_EVENTS = "Team,Type,Subtype,Period,Start Frame,Start Time [s],End Time [s],From,To,Start X,Start Y"

# A provider's files, with the tracking last, and the call that a user of kloppy would make.
PROVIDERS = {
    "sportec": ("sportec_meta.xml sportec_positional_w_referee.xml", sportec.load_tracking),
    "skillcorner-2019": ("skillcorner_match_data.json skillcorner_structured_data.json", skillcorner.load),
    "skillcorner-2023": ("skillcorner_meta_data.json skillcorner_v3_raw_data.jsonl", skillcorner.load),
    "metrica-csv": ("metrica_home.csv metrica_away.csv", metrica.load_tracking_csv),
    "metrica-epts": ("epts_metrica_metadata.xml epts_metrica_tracking.txt", metrica.load_tracking_epts),
    "tracab-dat": ("tracab_meta.xml tracab_raw.dat", tracab.load),
    "tracab-json": ("tracab_meta.json tracab_raw.json", tracab.load),
    "second-spectrum": ("second_spectrum_fake_metadata.xml second_spectrum_fake_data.jsonl", secondspectrum.load),
    "pff": ("pff_metadata_10517.json pff_rosters_10517.json pff_10517.jsonl", pff.load_tracking),
    "stats-perform": ("statsperform_tracking_ma1.xml statsperform_tracking_ma25.txt", statsperform.load_tracking),
    "hawkeye": (
        "hawkeye_meta.json hawkeye_2_46.football.samples.ball hawkeye_2_46.football.samples.centroids",
        lambda meta, ball, people, **options: hawkeye.load(ball, people, meta, **options),
    ),
    "signality": (
        "signality_meta_data.json signality_venue_information.json "
        "signality_p1_raw_data_subset.json signality_p2_raw_data_subset.json",
        lambda meta, venue, *halves, **options: signality.load(meta, halves, venue, **options),
    ),
}


@functools.cache
def shortened(name):
    """The two large files, cut to a few seconds."""
    if name == "skillcorner_structured_data.json":
        with (FILES / name).open() as file:
            text = file.read(400_000)
        return text[: text.rindex(', {"possession"')] + "]"
    if ".samples." in name:
        content = json.loads((FILES / name).read_bytes())
        samples = content["samples"]
        for kind, sightings in samples.items():
            samples[kind] = [seen for seen in sightings if seen.get("centroid", [seen])[0]["time"] < 2]
        return json.dumps(content)
    return None


def deliver(folder, names):
    folder.mkdir(exist_ok=True)
    for name in names.split():
        if text := shortened(name):
            (folder / name).write_text(text)
        else:
            shutil.copy(FILES / name, folder)
    return [folder / name for name in names.split()]


def select_kloppy_frames(match, expected, paths):
    """Return the frames of `expected` that `match` has. kloppy rounds two of the HawkEye excerpt's times to one."""
    is_shared = np.isin(expected.clock_s.round(3), match.clock_s.round(3))
    assert np.count_nonzero(~is_shared) <= ("hawkeye" in paths[0].name)
    return is_shared


@pytest.fixture(scope="module", params=PROVIDERS)
def delivery(request, tmp_path_factory):
    names, load = PROVIDERS[request.param]
    paths = deliver(tmp_path_factory.mktemp(request.param), names)
    return paths, load, read_match(paths[0].parent)


def test_a_folder_gives_a_sound_match(delivery):
    _, _, match = delivery
    seen = np.isfinite(match.positions[..., 0])
    on_pitch = (np.abs(match.positions[seen]) < np.array([match.pitch_length, match.pitch_width]) / 2 + 3).all(axis=1)
    assert on_pitch.mean() > 0.95
    assert np.ptp(match.positions[seen], axis=0).max() > 15
    assert (np.isfinite(match.velocities).all(axis=-1) == seen).all()
    assert np.nanmax(np.abs(match.ball_z), initial=0) < 25
    for team in (match.players.is_home, ~match.players.is_home):
        assert 1 <= seen[:, team].sum(axis=1).max() <= 11
        assert match.goalkeeper[:, team].sum(axis=1).max() <= 1
    assert len(set(match.players.id)) == len(match.players.id)


def test_goalkeepers_stand_at_the_end_they_defend(delivery):
    paths, _, match = delivery
    frames, keepers = np.nonzero(match.goalkeeper & np.isfinite(match.positions[..., 0]))
    if "fake" in paths[0].name:
        pytest.skip("these positions are random numbers")
    if not len(frames):
        pytest.skip("this excerpt shows no goalkeeper")
    forward_m = match.attack_sign(frames, match.players.is_home[keepers]) * match.positions[frames, keepers, 0]
    for period in set(match.period[frames]):
        assert forward_m[match.period[frames] == period].min() < -25


@pytest.mark.parametrize("coordinates", [None, "secondspectrum", "opta"])
def test_a_dataset_in_any_coordinates_gives_the_same_match(delivery, coordinates):
    paths, load, expected = delivery
    match = read_match(load(*paths, coordinates=coordinates))
    if load in (pff.load_tracking, sportec.load_tracking):  # kloppy keeps other fields, or fewer frames
        expected = read_match(load(*paths, coordinates="tracab"))
    assert match.players.id == expected.players.id
    frames = select_kloppy_frames(match, expected, paths)
    for name in ("positions", "ball", "ball_z", "home_attacks_right"):
        np.testing.assert_allclose(getattr(match, name), getattr(expected, name)[frames], atol=0.02)


def test_positions_agree_with_kloppys_own_conversion(delivery):
    paths, load, match = delivery
    if load is pff.load_tracking:  # kloppy reads the smoothed positions
        match = read_match(load(*paths))
    frames = load(*paths, coordinates="secondspectrum").records
    frame = next(frame for frame in frames if frame.players_data and frame.timestamp.total_seconds() >= 0)
    (row,), _ = match.frames_between(np.array([frame.period.id]), *[np.array([frame.timestamp.total_seconds()])] * 2)
    compared, y_sign = 0, -1 if load is metrica.load_tracking_csv else 1
    # A player who is known only by his shirt gains his club's name.
    ids = [each.replace(f"{match.home}_", "home_").replace(f"{match.away}_", "away_") for each in match.players.id]
    for player, data in frame.players_data.items():
        if player.player_id in ids:
            column = ids.index(player.player_id)
            assert match.players.is_home[column] == (player.team.ground.value == "home")
            if np.isfinite(match.positions[row, column, 0]):
                expected = [data.coordinates.x, y_sign * data.coordinates.y]
                assert match.positions[row, column] == pytest.approx(expected, abs=0.01)
                compared += 1
    assert compared >= len(frame.players_data) / 2


@pytest.mark.parametrize("keep", [False, True])
def test_an_empty_or_cut_off_file_is_refused(delivery, tmp_path, keep):
    paths, _, _ = delivery
    folder = Path(shutil.copytree(paths[0].parent, tmp_path / "match"))
    content = paths[-1].read_bytes()
    cut = content.rfind(b"\n", 0, len(content) * 2 // 3) + 40 if keep else 0
    (folder / paths[-1].name).write_bytes(content[:cut])
    with pytest.raises(InputError, match=r"cut off|empty"):
        read_match(folder)


def test_a_missing_companion_is_named(tmp_path):
    deliver(tmp_path, "pff_metadata_10517.json pff_10517.jsonl")
    with pytest.raises(InputError, match="PFF rosters file is missing"):
        read_match(tmp_path)


def test_matches_that_share_a_folder_are_told_apart(tmp_path):
    for match_id in ("10517", "3812"):
        deliver(tmp_path, f"pff_metadata_{match_id}.json pff_rosters_{match_id}.json pff_{match_id}.jsonl")
    assert open_matches([tmp_path]).ids == ("10517", "3812")
    assert read_match(tmp_path / "pff_3812.jsonl").home == "Senegal"


def test_files_are_known_by_content_even_when_compressed(tmp_path):
    expected = read_match(deliver(tmp_path / "plain", "tracab_meta.xml tracab_raw.dat")[1])
    (tmp_path / "odd [1]").mkdir()
    shutil.copy(FILES / "tracab_meta.xml", tmp_path / "odd [1]" / "a.xml")
    (tmp_path / "odd [1]" / "b.dat.gz").write_bytes(gzip.compress((FILES / "tracab_raw.dat").read_bytes()))
    np.testing.assert_array_equal(read_match(tmp_path / "odd [1]").positions, expected.positions)


@pytest.mark.parametrize("provider", ["sportec", "pff", "stats-perform"])
def test_left_backs_play_on_the_left(provider, tmp_path):
    match = read_match(deliver(tmp_path, PROVIDERS[provider][0])[-1])
    signs = match.attack_sign(np.arange(len(match.period))[:, None], match.players.is_home)
    leftwards_m = np.nanmean(signs * match.positions[..., 1], axis=0)
    left, right = ([word in position for position in match.players.position] for word in ("Left", "Right"))
    assert leftwards_m[left].mean() > 3 and leftwards_m[right].mean() < -3


@pytest.mark.parametrize("provider", ["metrica-csv", "metrica-epts"])
def test_metrica_measures_from_the_top_left_in_fractions_of_the_true_pitch(provider, tmp_path):
    names, load = PROVIDERS[provider]
    paths, size = deliver(tmp_path, names), {"pitch_length": 100, "pitch_width": 64}
    row = paths[0].read_text().splitlines()[3].split(",", 3)[3] if provider == "metrica-csv" else paths[1].read_text()
    x, y = map(float, re.search(r"(0\.\d+),(0\.\d+)", row).groups())
    for source in (tmp_path, load(*paths), load(*paths, coordinates="tracab").transform(to_coordinate_system="opta")):
        apart_m = read_match(source, info=size).positions[0] - [100 * (x - 0.5), 64 * (0.5 - y)]
        assert np.nanmin(np.hypot(*apart_m.T)) < 0.01


def test_metrica_csv_events_lie_where_the_tracking_has_their_player(tmp_path):
    home, _ = deliver(tmp_path, PROVIDERS["metrica-csv"][0])
    x, y = home.read_text().splitlines()[3].split(",")[5:7]
    (tmp_path / "raw.csv").write_text(f"{METRICA_EVENTS}\nHome,PASS,,1,1,0.04,0.12,Player1,Player9,{x},{y}\n")
    match = read_match(tmp_path)
    assert match.spells.end_xy[0] == pytest.approx(match.positions[0, match.players.id.index("home_1")], abs=0.01)
    assert match.spells.end_xy[0, 1] == pytest.approx(68 * (0.5 - float(y)), abs=0.01)


@pytest.mark.parametrize("provider", ["stats-perform", "hawkeye"])
def test_metres_stay_metres_when_the_pitch_size_is_given(provider, tmp_path):
    names, load = PROVIDERS[provider]
    paths, size = deliver(tmp_path, names), {"pitch_length": 103, "pitch_width": 66}
    shift_m = [1, -1] if provider == "stats-perform" else 0  # it measures from a corner
    for source in (tmp_path, load(*paths)):
        match, expected = read_match(source, info=size), read_match(tmp_path)
        frames = select_kloppy_frames(match, expected, paths)
        np.testing.assert_allclose(match.ball, expected.ball[frames] + shift_m, atol=0.02)


def test_epts_in_degrees_is_refused(tmp_path):
    meta, _ = deliver(tmp_path, PROVIDERS["metrica-epts"][0])
    meta.write_text(meta.read_text("utf-8").replace("normalized", "degrees"), "utf-8")
    with pytest.raises(InputError, match=r"metadata\.xml: .*positions are in 'degrees'"):
        read_match(tmp_path)


def test_hawkeyes_second_half_does_not_overwrite_added_time(tmp_path):
    for path in deliver(tmp_path, PROVIDERS["hawkeye"][0])[1:]:
        text = path.read_text().replace('"match-minute": 46, "segment": 2', '"match-minute": 46, "segment": 1')
        path.with_name(path.name.replace("_2_46", "_1_46")).write_text(text)
        path.write_text(re.sub(r'"time": 1\.', '"time": 2.', path.read_text()))  # a second of added time survives
    match = read_match(tmp_path)
    assert (match.period == 1).sum() == (match.period == 2).sum() > 0
    assert match.time_s[0] == pytest.approx(2700, abs=0.1)
    with pytest.raises(InputError, match="periods 1 and 2 were loaded together"):
        read_match(hawkeye.load(sorted(tmp_path.glob("*.ball")), sorted(tmp_path.glob("*.centroids"))))

    ball = next(tmp_path.glob("*.ball"))
    ball.write_text(ball.read_text().replace('"match": {"id": {"heId": "', '"match": {"id": {"heId": "another'))
    with pytest.raises(InputError, match="are of different matches"):
        read_match(tmp_path)


def test_a_whole_hawkeye_minute_is_read(tmp_path):
    for path in FILES.glob("hawkeye_2_46.*"):
        shutil.copy(path, tmp_path)
    match = read_match(tmp_path)
    assert (match.positions.shape, match.time_s[-1]) == ((3001, 22, 2), pytest.approx(60, abs=0.02))


def test_hawkeye_files_state_their_own_minute(tmp_path):
    _, ball, centroids = deliver(tmp_path, PROVIDERS["hawkeye"][0])
    expected = read_match(tmp_path)
    ball.rename(tmp_path / "z.samples.ball")
    for path, name in ((tmp_path / "z.samples.ball", "a.samples.ball"), (centroids, "z.samples.centroids")):
        (tmp_path / name).write_text(path.read_text().replace('"match-minute": 46', '"match-minute": 48'))
    match = read_match(tmp_path)
    np.testing.assert_allclose(match.time_s, np.concatenate([expected.time_s, expected.time_s + 120]))
    np.testing.assert_array_equal(match.ball, np.tile(expected.ball, (2, 1)))


@pytest.mark.parametrize("coordinates", [None, "secondspectrum"])
@pytest.mark.parametrize("provider", ["skillcorner-2023", "metrica-csv", "metrica-epts", "tracab-dat", "pff"])
def test_to_df_gives_the_match_of_its_dataset(provider, coordinates, tmp_path):
    names, load = PROVIDERS[provider]
    dataset = load(*deliver(tmp_path, names), coordinates=coordinates)
    expected = read_match(dataset)
    listed = [(player.player_id, team.ground.value) for team in dataset.metadata.teams for player in team.players]
    size = {"pitch_length": expected.pitch_length, "pitch_width": expected.pitch_width}
    match = read_match(dataset.to_df(), players=pd.DataFrame(listed, columns=["player_id", "team"]), info=size)
    np.testing.assert_allclose(match.ball, expected.ball, atol=0.01)
    np.testing.assert_allclose(np.sort(match.positions, axis=1), np.sort(expected.positions, axis=1), atol=0.01)
    dead_counts = [0 if each.alive is None else np.count_nonzero(~each.alive) for each in (match, expected)]
    assert dead_counts[0] == dead_counts[1]


def test_signalitys_halves_are_known_by_content(tmp_path):
    *_, first, _ = deliver(tmp_path, PROVIDERS["signality"][0])
    expected = read_match(tmp_path)
    first = first.rename(tmp_path / "the other half.json")
    np.testing.assert_array_equal(read_match(tmp_path).positions, expected.positions)
    first.unlink()
    with pytest.raises(InputError, match="the raw data is of period 2"):
        read_match(tmp_path)


def test_a_file_cut_between_two_lines_is_found_out_by_its_metadata(tmp_path):
    players = (FILES / "tracab_raw.dat").read_text().splitlines()[0].partition(":")[2]
    (tmp_path / "meta.xml").write_text(
        '<TracabMetaData><match iId="1" dtDate="2024-01-01 12:00:00" iFrameRateFps="1" fPitchXSizeMeters="105" '
        'fPitchYSizeMeters="68"><period iId="1" iStartFrame="1" iEndFrame="901"/></match></TracabMetaData>'
    )
    lines = [f"{frame}:{players}\n" for frame in range(1, 880)]
    (tmp_path / "raw.dat").write_text("".join(lines))
    match = read_match(tmp_path)
    assert (match.home, match.away) == ("Home", "Away")  # the names that a season's report keeps apart
    (tmp_path / "raw.dat").write_text("".join(lines[:661]))
    with pytest.raises(InputError, match=r"raw\.dat: the file is cut off, after 11 of period 1's 15 minutes"):
        read_match(tmp_path)
    (tmp_path / "match.json").write_text('{"excerpt": true}')
    assert len(read_match(tmp_path).period) == 661


def test_skillcorners_match_data_tells_how_long_a_period_lasted(tmp_path, monkeypatch):
    monkeypatch.setattr(provider_files, "LONGEST_CLIP_S", 0)
    meta, _ = deliver(tmp_path, PROVIDERS["skillcorner-2023"][0])
    meta.write_text(
        json.dumps(json.loads(meta.read_bytes()) | {"match_periods": [{"period": 2, "duration_minutes": 59}]})
    )
    with pytest.raises(InputError, match="cut off, after 54 of period 2's 59 minutes"):
        read_match(tmp_path)


def test_one_of_metricas_files_cut_between_two_lines(tmp_path):
    _, away = deliver(tmp_path, PROVIDERS["metrica-csv"][0])
    away.write_text("".join(away.read_text().splitlines(keepends=True)[:6]))
    with pytest.raises(InputError, match=r"metrica_away\.csv: the file is cut off"):
        read_match(tmp_path)


def test_bare_carriage_returns_are_not_read_as_one_frame(tmp_path):
    _, raw = deliver(tmp_path, "tracab_meta.xml tracab_raw.dat")
    raw.write_bytes(b"\r".join(raw.read_bytes().splitlines()))
    with pytest.raises(InputError, match=r"tracab_raw\.dat: its lines end in a bare carriage return"):
        read_match(raw)


def test_tracab_pitch_in_centimetres(tmp_path):
    meta, raw = deliver(tmp_path, "tracab_meta.xml tracab_raw.dat")
    expected = read_match(raw)
    meta.write_bytes(meta.read_bytes().replace(b'"105.00"', b'"10500"').replace(b'"68.00"', b'"6800"'))
    match = read_match(raw)
    assert (match.pitch_length, match.pitch_width) == (105, 68)
    np.testing.assert_allclose(match.positions, expected.positions, atol=1e-3)


def test_a_dataset_turned_towards_the_team_on_the_ball_is_turned_back():
    dataset = tracab.load(FILES / "tracab_meta.xml", FILES / "tracab_raw.dat")
    match, expected = read_match(dataset.transform(to_orientation="BALL_OWNING_TEAM")), read_match(dataset)
    signs = [each.attack_sign(np.arange(len(each.period)), True)[:, None, None] for each in (match, expected)]
    np.testing.assert_allclose(match.positions * signs[0], expected.positions * signs[1], atol=1e-3)


def test_the_providers_events_are_read_with_its_tracking(tmp_path):
    meta, tracking, events = deliver(tmp_path, "sportec_meta.xml sportec_positional.xml sportec_events.xml")
    from_folder = read_match(tmp_path)
    from_datasets = read_match(sportec.load_tracking(meta, tracking), sportec.load_event(events, meta))
    assert not from_folder.spells_detected
    assert any("sportec_events.xml" in sentence for _, sentence in from_folder.notes)
    for ours, theirs in zip(
        from_folder.spells._asdict().values(), from_datasets.spells._asdict().values(), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=0.02)
