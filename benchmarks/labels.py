"""How good the labels are: spells from tracking and from events, and the estimate of players off camera.

python -m benchmarks.labels --shared PATH [--only optical broadcast ...]
"""

import argparse
import collections
import itertools
import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from arm_jax.core.match import Action, Match, open_matches, read_match
from arm_jax.core.match.labels.alignment import KICKS
from arm_jax.core.match.labels.body_parts import infer_body_parts
from arm_jax.core.match.labels.detection import detect_spells
from arm_jax.core.match.labels.set_pieces import infer_set_pieces
from arm_jax.core.match.readers import discovery
from arm_jax.core.match.record import clock_s
from benchmarks import label_data
from benchmarks.label_data import Degradation
from benchmarks.label_scores import Outcomes, score_body_parts, score_set_pieces, score_spells, summarise_outcomes
from pcm_jax.trajectory.matches import estimate_off_camera

OPTICAL_INPUTS = {
    "as delivered": label_data.UNCHANGED,
    "x and y alone": Degradation(keeps_height=False),
    "x and y at 5 Hz": Degradation(frame_step=5, keeps_height=False),
}
BROADCAST_INPUTS = {"as delivered": label_data.UNCHANGED, "noisy": label_data.RAW_BROADCAST}
CARRIER_TOLERANCE_S = 0.3
FITTED_MATCHES = 4  # the first four by id gave the weights of the kick score
CAMERA_M = (40.0, 50.0)  # along and across the pitch: about 15 players in view


def alignment_hits(folder: Path, positions: bool, resorted: bool = False, seed: int = 0) -> pd.DataFrame:
    """Spoil a match's event times, read it again, and mark each event that came back to within 0.2 s.

    Each period is shifted by up to 3 minutes and each event jittered by 1 s. Starts are withheld, and positions are
    blurred by 2 m or withheld. The rows keep their order, as a provider's do, or are sorted by the spoilt times.
    """
    random = np.random.default_rng([seed, int(folder.name)])
    true = pd.read_csv(folder / "events.csv")
    shift_s = random.uniform(-180, 180, 3)[true["period"]]
    spoilt = true.drop(columns="start_s").assign(end_s=true["end_s"] + shift_s + random.normal(size=len(true)))
    spoilt[["x", "y"]] += random.normal(0, 2, (len(true), 2)) if positions else np.nan
    match = read_match(folder, spoilt.sort_values(["period", "end_s"]) if resorted else spoilt)
    spells = match.spells
    found = pd.DataFrame({"period": spells.period, "end_s": spells.end_s, "action": spells.action})
    found["player_id"] = np.array(match.players.id, int)[spells.player]
    true["action"] = true["action"].mask(true["goal"], "shot")
    true["action"] = true["action"].map({action.name.lower(): action.value for action in Action})
    # A player's actions of one kind are compared in turn, so a release counts only if it is his own.
    keys = ["period", "player_id", "action", "turn"]
    true, found = (table.assign(turn=table.groupby(keys[:3]).cumcount()) for table in (true, found))
    both = true.merge(found, on=keys, how="left", suffixes=("", "_found"))
    return both.assign(hit=(both["end_s"] - both["end_s_found"]).abs() <= 0.2 + 1e-6)


def alignment(shared: Path) -> pd.DataFrame:
    folders, rows = sorted((shared / "aleague").iterdir()), []
    for resorted, positions in itertools.product((False, True), (True, False)):
        hits = [alignment_hits(folder, positions, resorted) for folder in folders]
        for name, part in {"fitted": hits[:FITTED_MATCHES], "unseen": hits[FITTED_MATCHES:], "all": hits}.items():
            events = pd.concat(part)
            releases = events[events["action"].isin(KICKS)]
            row = {
                "rows": "sorted again" if resorted else "in order",
                "positions": "blurred by 2 m" if positions else "none",
            }
            row |= {"matches": name, "releases": len(releases)}
            rows.append(
                row | {"within 0.2 s": releases["hit"].mean(), "with losses and stoppages": events["hit"].mean()}
            )
    return pd.DataFrame(rows)


def detection() -> pd.DataFrame:
    """Detected carriers on `sample` against the raw file's own carrier field, which conversion never reads.

    `agreement` counts a named frame if the same player has a spell within `CARRIER_TOLERANCE_S` of it.
    """
    match, files = read_match("sample"), discovery.sample().files
    listed = json.loads(files["SkillCorner match data"][0].read_bytes())["players"]
    ids = {player["trackable_object"]: str(player["id"]) for player in listed}
    named = []
    for frame in json.loads(files["SkillCorner tracking"][0].read_bytes()):
        if (carrier := frame["possession"]["trackable_object"]) is not None and frame["time"]:
            minutes, seconds = map(float, frame["time"].split(":"))
            named.append((frame["period"], 60 * minutes + seconds - 2700 * (frame["period"] - 1), ids.get(carrier)))
    period, time_s, true = map(np.array, zip(*named, strict=True))
    first, stop = match.frames_between(period, time_s, time_s)

    spells, carrier = match.spells, np.full(len(match.period), -1)
    for start, end, player in zip(
        *match.frames_between(spells.period, spells.start_s, spells.end_s), spells.player, strict=True
    ):
        carrier[start:end] = player
    agrees = (stop > first) & (np.array([*match.players.id, ""])[carrier[np.minimum(first, len(carrier) - 1)]] == true)
    # The field marks a ball near the player, which begins before his first touch and ends after his last.
    named_s, spell_ids = clock_s(period, time_s)[:, None], np.array(match.players.id)[spells.player]
    is_near = (named_s >= clock_s(spells.period, spells.start_s) - CARRIER_TOLERANCE_S - 1e-3) & (
        named_s <= clock_s(spells.period, spells.end_s) + CARRIER_TOLERANCE_S + 1e-3
    )
    agrees_nearly = (is_near & (true[:, None] == spell_ids)).any(axis=1)
    halves = {"first half (tuned on)": [1], "second half": [2], "whole match": [1, 2]}
    return pd.DataFrame(
        {
            "part": name,
            "frames that the file names": np.isin(period, periods).sum(),
            "agreement in the same frame": agrees[np.isin(period, periods)].mean(),
            "agreement": agrees_nearly[np.isin(period, periods)].mean(),
            "frames that we name": (np.isin(match.period, periods) & (carrier >= 0)).sum(),
            "spells": np.isin(spells.period, periods).sum(),
        }
        for name, periods in halves.items()
    )


def _without_events(folder: Path) -> Match:
    info = json.loads((folder / "match.json").read_bytes())
    return read_match(pd.read_parquet(folder / "tracking.parquet"), players=folder / "players.csv", info=info)


def annotated_touches(shared: Path) -> pd.DataFrame:
    """The share of the annotated releases and receptions of `koeln-bayern` that the same player has within 0.2 s."""
    folder, true = shared / "koeln-bayern", pd.read_csv(shared / "reference" / "koeln-bayern-touches.csv")
    kicks, received = true[true["type"].isin(["pass", "shot"])], true.dropna(subset=["reception_s", "next_player_id"])
    rows = []
    for name, match in {"tracking alone": _without_events(folder), "events": read_match(folder)}.items():
        ids = np.array(match.players.id)[match.spells.player]

        def miss_s(times_s: np.ndarray, true_s: pd.Series, who: pd.Series, ids: np.ndarray = ids) -> np.ndarray:
            gaps_s = np.where(ids == who.to_numpy(str)[:, None], times_s - true_s.to_numpy()[:, None], np.inf)
            return gaps_s[np.arange(len(gaps_s)), np.abs(gaps_s).argmin(axis=1)]

        misses_s = {
            "releases": miss_s(match.spells.end_s, kicks["time_s"], kicks["player_id"]),
            "all touches": miss_s(match.spells.end_s, true["time_s"], true["player_id"]),
            "receptions": miss_s(match.spells.start_s, received["reception_s"], received["next_player_id"]),
        }
        row = {"spells from": name} | {key: np.mean(np.abs(each) <= 0.2 + 1e-6) for key, each in misses_s.items()}
        row["releases with no spell within 2 s"] = (np.abs(misses_s["releases"]) > 2).sum()
        rows.append(row | {"median error of receptions, s": np.median(misses_s["receptions"])})
    return pd.DataFrame(rows)


def through_a_camera(match: Match) -> Match | None:
    """The match read again from only the rows inside a window that follows the ball. None if a team is never in it."""
    aim = pd.DataFrame(match.ball).ffill().bfill().to_numpy()
    reach = np.array([match.pitch_length, match.pitch_width]) / 2 - np.array(CAMERA_M) / 2
    in_view = (np.abs(match.positions - aim.clip(-reach, reach)[:, None]) <= np.array(CAMERA_M) / 2).all(axis=-1)
    if len(set(match.players.is_home[in_view.any(axis=0)])) < 2:
        return None
    frame, column = np.nonzero(np.column_stack([in_view, np.isfinite(match.ball[:, 0])]))
    x, y = np.concatenate([match.positions, match.ball[:, None]], axis=1)[frame, column].T
    team = np.append(np.where(match.players.is_home, "home", "away"), "ball")[column]
    tracking = {"period": match.period[frame], "time_s": match.time_s[frame], "team": team, "x": x, "y": y}
    ends = dict(zip(match.period.tolist(), np.where(match.home_attacks_right, "right", "left"), strict=True))
    players = {"player_id": match.players.id, "position": np.where(match.goalkeeper.any(axis=0), "GK", "")}
    return read_match(
        pd.DataFrame(tracking | {"player_id": np.array([*match.players.id, ""])[column]}),
        players=pd.DataFrame(players),
        info={"home_attacks": ends, "pitch_length": match.pitch_length, "pitch_width": match.pitch_width},
    )


def _maps(match: Match, like: Match, frames: np.ndarray) -> np.ndarray:
    """The control of the side whose player is nearest the ball in `like`, at those frames of `like`."""
    from pcm_jax import pitch_control

    nearest = np.nanargmin(np.linalg.norm(like.positions[frames] - like.ball[frames, None], axis=-1), axis=1)
    home = like.players.is_home[nearest]
    sign, own = like.attack_sign(frames, home)[:, None], np.searchsorted(match.clock_s, like.clock_s[frames] - 1e-4)
    spare = ((0, 0), (0, 48 - len(match.players.id)))  # one shape, so one compilation
    moving = [sign[..., None] * values[own] for values in (match.positions, match.velocities)]
    moving = [np.pad(values, (*spare, (0, 0)), constant_values=np.nan) for values in moving]
    roles = [np.pad(mask, spare) for mask in (match.players.is_home == home[:, None], match.goalkeeper[own])]
    arguments = (*moving, sign * like.ball[frames], *roles)
    return np.stack([pitch_control(*frame) for frame in zip(*arguments, strict=True)])


def _continuous(shared: Path) -> Iterator[tuple[str, list[Match]]]:
    from kloppy import hawkeye

    yield "Bundesliga clips", list(open_matches([shared / "bundesliga-clips"]))
    warnings.filterwarnings("ignore", "Could not determine orientation")
    files = discovery.sample().lead.parent
    feeds = [sorted(files.glob(f"hawkeye_*.samples.{kind}")) for kind in ("ball", "centroids")]
    yield (
        "HawkEye minutes",
        [read_match(hawkeye.load(*pair, coordinates="hawkeye")) for pair in zip(*feeds, strict=True)],
    )


def off_camera(shared: Path) -> pd.DataFrame:
    """The mean absolute error per cell of the control map, at two frames a second."""
    rows = []
    for name, matches in _continuous(shared):
        errors, in_view = [], []
        for match in matches:
            frames = np.flatnonzero(np.isfinite(match.ball[:, 0]))[:: round(0.5 / np.median(np.diff(match.time_s)))]
            if not (partial := through_a_camera(match)):
                continue
            true = _maps(match, match, frames)
            guesses = [_maps(each, match, frames) for each in (partial, estimate_off_camera(partial))]
            errors.append(np.abs(np.stack(guesses, axis=1) - true[:, None]).mean(axis=(2, 3)))
            in_view.append(np.isfinite(partial.positions[..., 0]).sum(axis=1))
        left_out, estimated = np.concatenate(errors).mean(axis=0)
        better = sum(error[:, 1].mean() < error[:, 0].mean() for error in errors)
        row = {"data": name, "maps": sum(map(len, errors)), "players in view": np.concatenate(in_view).mean()}
        rows.append(row | {"left out": left_out, "estimated": estimated, "better in": f"{better} of {len(errors)}"})
    return pd.DataFrame(rows)


def score_whole_matches(data_directory: Path, match_ids: Sequence[str]) -> pd.DataFrame:
    """Score the labels of matches of one provider, with a column for each kind of input."""
    outcomes: dict[str, list[Outcomes]] = collections.defaultdict(list)
    for match_id in match_ids:
        recording = label_data.load_recording(data_directory, match_id)
        stated, roles = recording.spells, (recording.home_attacks_right, recording.goalkeeper)
        for name, degradation in (OPTICAL_INPUTS if recording.is_optical else BROADCAST_INPUTS).items():
            degraded = label_data.degrade_recording(recording, degradation)
            spells = detect_spells(degraded.feed, degraded.home_attacks_right, degraded.goalkeeper)
            outcomes[f"tracking, {name}"].append(score_spells(degraded, spells))
        if recording.touches is not None:
            outcomes["events"].append(score_spells(recording, stated))
        # The events' spells, with what the provider states about them withheld.
        if recording.is_optical:
            spells = infer_set_pieces(stated._replace(set_piece=0 * stated.set_piece), recording.feed, *roles)
            outcomes["set pieces withheld"].append(score_set_pieces(recording, spells))
        without_height = label_data.degrade_recording(recording, Degradation(keeps_height=False))
        for name, feed in {"body parts withheld": recording.feed, "and the height": without_height.feed}.items():
            spells = infer_body_parts(stated._replace(body_part=0 * stated.body_part), feed, *roles)
            outcomes[name].append(score_body_parts(stated, spells))
    return pd.DataFrame({name: summarise_outcomes(parts) for name, parts in outcomes.items()}).fillna("").reset_index()


def count_sample_spells() -> pd.DataFrame:
    spells = read_match("sample").spells
    counts = {action.name.lower(): ((spells.action == action) & ~spells.unseen).sum() for action in Action}
    counts |= {"completed": spells.success.sum(), "unseen": spells.unseen.sum(), "goals": spells.goal.sum()}
    return pd.DataFrame([counts | {"set pieces": np.count_nonzero(spells.set_piece)}])


def main() -> None:
    measures: dict[str, Callable[[Path], pd.DataFrame]] = {
        "optical": lambda directory: score_whole_matches(directory, [label_data.OPTICAL_TEST_MATCH]),
        "broadcast": lambda directory: score_whole_matches(directory, label_data.BROADCAST_TEST_MATCHES),
        "sample-carriers": lambda _: detection(),
        "sample-spells": lambda _: count_sample_spells(),
        "excerpt": annotated_touches,
        "alignment": alignment,
        "off-camera": off_camera,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shared", type=Path, required=True, help="the directory of data sets in docs/labels.md")
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures), help="the measures to run")
    arguments = parser.parse_args()
    data_directory = arguments.shared / "data" if (arguments.shared / "data").is_dir() else arguments.shared
    for name in arguments.only:
        table = measures[name](data_directory)
        print(f"{name}\n{table.to_string(index=False, float_format='{:.3f}'.format)}\n", flush=True)


if __name__ == "__main__":
    main()
