"""A match of 22 players written out as each provider would deliver it, for the readers' tests and their benchmark."""

import datetime
import functools
import json

import numpy as np

KICK_OFF = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.UTC)
FIRST_FRAME = {1: 10_000, 2: 100_000}  # as Sportec numbers them
DEAD_EVERY, DEAD_FOR = 200, 20  # frames of the source match
ESTIMATED = (0, 11)  # the goalkeepers, in formats that mark estimates


class Delivery:
    """`match`'s frames in the order of `halves`, which may repeat them. The first eleven are at home."""

    def __init__(self, match, hz, halves=None):
        self.hz = hz
        self.halves = halves or {
            period: np.flatnonzero(match.period == period) for period in set(match.period.tolist())
        }
        self.xy = match.positions.astype(float).round(2).tolist()
        ball = np.column_stack([match.ball, np.nan_to_num(match.ball_z)])
        self.ball = np.nan_to_num(ball.astype(float)).round(2).tolist()
        self.alive = (np.arange(len(ball)) % DEAD_EVERY < DEAD_EVERY - DEAD_FOR).tolist()

    def frames(self):
        """The period, the provider's frame number, seconds since kick-off, and the frame of the source match."""
        for period, half in self.halves.items():
            for step, frame in enumerate(half.tolist()):
                yield period, FIRST_FRAME[period] + step, round(step / self.hz, 3), frame

    def periods(self):
        return [
            (period, FIRST_FRAME[period], FIRST_FRAME[period] + len(half) - 1) for period, half in self.halves.items()
        ]

    def write(self, provider, folder):
        """The paths of the metadata and, last, the tracking."""
        folder.mkdir(parents=True, exist_ok=True)
        files = PROVIDERS[provider](self)
        for name, content in files.items():
            with (folder / name).open("w", encoding="utf-8", newline="") as file:
                file.writelines([json.dumps(content)] if isinstance(content, dict | list) else content)
        return [folder / name for name in files]


def _shirt(column):
    return column % 11 + 1


def _id(column):
    return 101 + column


def _sides(entries):
    return entries[:11], entries[11:]


def _members(**fields):
    return json.dumps(fields)[1:-1]


def _tracab(given):
    @functools.cache
    def body(frame):
        players = "".join(
            f"{int(n < 11)},{n + 1},{_shirt(n)},{round(100 * x)},{round(100 * y)},1.25;"
            for n, (x, y) in enumerate(given.xy[frame])
        )
        ball = ",".join(str(round(100 * value)) for value in given.ball[frame])
        return f"{players}3,23,0,120,-340,1.25;:{ball},7.50,H,{'Alive' if given.alive[frame] else 'Dead'};:"

    periods = "".join(f'<period iId="{n}" iStartFrame="{a}" iEndFrame="{b}"/>' for n, a, b in given.periods())
    meta = (
        f'<TracabMetaData><match iId="7" dtDate="2024-01-01 12:00:00" iFrameRateFps="{given.hz}" '
        f'fPitchXSizeMeters="105.00" fPitchYSizeMeters="68.00">{periods}</match></TracabMetaData>'
    )
    return {"meta.xml": meta, "raw.dat": (f"{number}:{body(frame)}\n" for _, number, _, frame in given.frames())}


def _skillcorner(given):
    corners = {
        f"{axis}_{end}_{side}": 12.34 for axis in "xy" for end in ("top", "bottom") for side in ("left", "right")
    }

    @functools.cache
    def body(frame):
        return _members(
            ball_data=dict(zip("xyz", given.ball[frame], strict=True), is_detected=True),
            possession={"player_id": None, "group": "home team"},
            image_corners_projection=corners,
            player_data=[
                {"x": x, "y": y, "player_id": _id(n), "is_detected": n not in ESTIMATED}
                for n, (x, y) in enumerate(given.xy[frame])
            ],
        )

    def line(period, number, time_s, frame):
        minutes, seconds = divmod(time_s + 2700 * (period - 1), 60)
        clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:05.2f}"
        return f'{{"frame": {number}, "timestamp": "{clock}", "period": {period}, {body(frame)}}}\n'

    players = [
        {"id": _id(n), "trackable_object": 500 + n, "team_id": 1 + n // 11, "number": _shirt(n)}
        | {"first_name": "Player", "last_name": str(_id(n)), "short_name": "P", "start_time": "00:00:00"}
        | {
            "player_role": {
                "id": 8 if n % 11 else 0,
                "name": "",
                "position_group": "",
                "acronym": "CM" if n % 11 else "GK",
            }
        }
        for n in range(22)
    ]
    meta = {
        "id": 7,
        "date_time": "2024-01-01T12:00:00Z",
        "home_team": {"id": 1, "name": "North", "short_name": "North", "acronym": "N"},
        "away_team": {"id": 2, "name": "South", "short_name": "South", "acronym": "S"},
        "home_team_score": 0,
        "away_team_score": 0,
        "home_team_side": ["left_to_right", "right_to_left"],
        "match_periods": [
            {"period": n, "name": f"period_{n}", "start_frame": a, "end_frame": b}
            | {"duration_frames": b - a, "duration_minutes": (b - a) / given.hz / 60}
            for n, a, b in given.periods()
        ],
        "players": players,
        "referees": [],
        "ball": {"trackable_object": 55},
        "pitch_length": 105,
        "pitch_width": 68,
    }
    return {"7_match.json": meta, "7_tracking.jsonl": (line(*each) for each in given.frames())}


def _second_spectrum(given):
    @functools.cache
    def body(frame):
        home, away = _sides(
            [
                {
                    "playerId": f"s{_id(n)}",
                    "number": _shirt(n),
                    "xyz": [x, y, 0.0],
                    "speed": 1.25,
                    "optaId": str(_id(n)),
                }
                for n, (x, y) in enumerate(given.xy[frame])
            ]
        )
        ball = {"xyz": given.ball[frame], "speed": 7.5}
        return _members(homePlayers=home, awayPlayers=away, ball=ball, live=given.alive[frame], lastTouch="home")

    home, away = _sides(
        [
            {"name": f"Player {_id(n)}", "number": _shirt(n), "position": "CM" if n % 11 else "GK"}
            | {"ssiId": f"s{_id(n)}", "optaId": str(_id(n)), "optaUuid": f"u{n}"}
            for n in range(22)
        ]
    )
    meta = {"ssiId": "7", "description": "North - South : 2024-1-1", "year": 2024, "month": 1, "day": 1, "startTime": 0}
    meta |= {"pitchLength": 105.0, "pitchWidth": 68.0, "fps": float(given.hz), "homePlayers": home, "awayPlayers": away}
    meta |= {"homeScore": 0, "awayScore": 0, "homeOptaId": "1", "awayOptaId": "2", "homeSsiId": "h", "awaySsiId": "a"}
    meta["periods"] = [
        {"number": n, "startFrameIdx": a, "endFrameIdx": b, "homeAttPositive": n == 1}
        | {"startFrameClock": 40 * a, "endFrameClock": 40 * b}
        for n, a, b in given.periods()
    ]
    lines = (
        f'{{"period": {period}, "frameIdx": {n}, "gameClock": {time_s}, "wallClock": {40 * n}, {body(frame)}}}\n'
        for period, n, time_s, frame in given.frames()
    )
    return {"meta.json": meta, "frames.jsonl": lines}


def _pff(given, smoothing_m=0.5):
    def players(frame, shift_m, **more):
        return _sides(
            [
                {"jerseyNum": str(_shirt(n)), "confidence": "LOW" if n in ESTIMATED else "HIGH"}
                | {
                    "visibility": "ESTIMATED" if n in ESTIMATED else "VISIBLE",
                    "x": round(x + shift_m, 2),
                    "y": y,
                    **more,
                }
                for n, (x, y) in enumerate(given.xy[frame])
            ]
        )

    @functools.cache
    def body(frame):
        (home, away), (smooth_home, smooth_away) = players(frame, 0, speed=1.25), players(frame, smoothing_m)
        ball = {"visibility": "VISIBLE"} | dict(zip("xyz", given.ball[frame], strict=True))
        changes = frame == 0 or given.alive[frame] != given.alive[frame - 1]
        event = {"game_event_type": "OTB" if given.alive[frame] else "OUT", "home_ball": True}
        return _members(
            homePlayers=home,
            homePlayersSmoothed=smooth_home,
            awayPlayers=away,
            awayPlayersSmoothed=smooth_away,
            balls=[ball],
            ballsSmoothed=ball | {"x": round(ball["x"] + smoothing_m, 2)},
            game_event_id=None,
            possession_event_id=None,
            game_event=event if changes else None,
            possession_event=None,
        )

    teams = [{"id": "1", "name": "North", "shortName": "N"}, {"id": "2", "name": "South", "shortName": "S"}]
    meta = {"id": "7", "date": "2024-01-01T12:00:00", "week": 1, "season": "2024", "fps": float(given.hz)}
    meta |= {"homeTeam": teams[0], "awayTeam": teams[1], "homeTeamStartLeft": True}
    meta |= {"stadium": {"id": "1", "name": "Ground", "pitches": [{"id": "1", "length": 105.0, "width": 68.0}]}}
    for n, first, last in given.periods():
        meta |= {f"startPeriod{n}": first / given.hz, f"endPeriod{n}": last / given.hz}
    rosters = [
        {"player": {"id": str(_id(n)), "nickname": f"Player {_id(n)}"}, "positionGroupType": "CM" if n % 11 else "GK"}
        | {"shirtNumber": str(_shirt(n)), "started": True, "team": teams[n // 11]}
        for n in range(22)
    ]
    lines = (
        f'{{"version": null, "gameRefId": null, "videoTimeMs": {round(1000 * n / given.hz, 3)}, "frameNum": {n}, '
        f'"period": {period}, "periodElapsedTime": {time_s}, "periodGameClockTime": {time_s}, {body(frame)}}}\n'
        for period, n, time_s, frame in given.frames()
    )
    return {"metadata.json": [meta], "rosters.json": rosters, "7.jsonl": lines}


def _sportec(given):
    def team(members, number, name, role):
        players = "".join(
            f'<Player PersonId="{_id(n)}" ShirtNumber="{_shirt(n)}" FirstName="Player" LastName="{_id(n)}" '
            f'Shortname="Player {_id(n)}" Starting="true" PlayingPosition="{"ZO" if n % 11 else "TW"}"/>'
            for n in members
        )
        opening = f'<Team TeamId="{number}" TeamName="{name}" Role="{role}">'
        return f"{opening}<Players>{players}</Players><TrainerStaff/></Team>"

    lengths_ms = [1000 * len(given.halves.get(period, ())) // given.hz for period in (1, 2)]
    meta = (
        '<PutDataRequest><MatchInformation><General MatchId="7" MatchDay="1" Result="0:0" HomeTeamId="1" '
        'HomeTeamName="North" GuestTeamId="2" GuestTeamName="South" KickoffTime="2024-01-01T12:00:00.000+00:00"/>'
        '<Environment PitchX="105.00" PitchY="68.00"/><Teams>'
        f"{team(range(11), 1, 'North', 'home')}{team(range(11, 22), 2, 'South', 'guest')}</Teams>"
        f'<OtherGameInformation TotalTimeFirstHalf="{lengths_ms[0]}" TotalTimeSecondHalf="{lengths_ms[1]}"/>'
        "</MatchInformation></PutDataRequest>"
    )

    def lines():
        yield '<?xml version="1.0"?>\n<PutDataRequest>\n<Positions EventTime="2024-01-01T14:00:00.000+00:00">\n'
        for period, half in given.halves.items():
            section = f'<FrameSet GameSection="{"first" if period == 1 else "second"}Half" MatchId="7"'
            starts = [
                f'<Frame N="{FIRST_FRAME[period] + step}" T="{_utc(period, step / given.hz)}" '
                for step in range(len(half))
            ]
            for n in range(23):
                if n < 22:
                    yield f'{section} TeamId="{1 + n // 11}" PersonId="{_id(n)}">\n'
                    ends = [
                        f'X="{xy[n][0]:.2f}" Y="{xy[n][1]:.2f}" D="5.00" S="4.50" A="0.40" M="1"/>\n' for xy in given.xy
                    ]
                else:
                    yield f'{section} TeamId="BALL" PersonId="DFL-OBJ-0000XT">\n'
                    ends = [
                        f'X="{x:.2f}" Y="{y:.2f}" Z="{z:.2f}" D="30.00" S="27.00" A="0.00" M="1" BallPossession="1" '
                        f'BallStatus="{int(alive)}"/>\n'
                        for (x, y, z), alive in zip(given.ball, given.alive, strict=True)
                    ]
                yield "".join([start + ends[frame] for start, frame in zip(starts, half.tolist(), strict=True)])
                yield "</FrameSet>\n"
        yield "</Positions>\n</PutDataRequest>\n"

    return {"information.xml": meta, "positions.xml": lines()}


def _cdf(given):
    names = {1: "first_half", 2: "second_half"}

    def teams(players):
        home, away = _sides(players)
        return {
            "home": {"id": "1", "name": "North", "players": home},
            "away": {"id": "2", "name": "South", "players": away},
        }

    def line(period, number, time_s, frame):
        players = [
            {"id": str(_id(n)), "x": x, "y": y, "is_visible": n not in ESTIMATED}
            for n, (x, y) in enumerate(given.xy[frame])
        ]
        ball = dict(zip("xyz", given.ball[frame], strict=True), status=given.alive[frame])
        when = {"frame_id": number, "timestamp": _utc(period, time_s), "period": names[period]}
        return json.dumps(when | {"match": {"id": "7"}, "teams": teams(players), "ball": ball}) + "\n"

    periods = [
        {"period": names[n], "play_direction": "left_right" if n == 1 else "right_left"}
        | {"frame_id_start": a, "frame_id_end": b, "time_start": _utc(n, 0)}
        for n, a, b in given.periods()
    ]
    meta = {
        "match": {"id": "7", "kickoff_time": _utc(1, 0), "periods": periods, "whistles": []},
        "teams": teams([{"id": str(_id(n)), "jersey_number": _shirt(n), "is_starter": True} for n in range(22)]),
        "stadium": {"id": "1", "pitch_length": 105.0, "pitch_width": 68.0},
        "meta": {"tracking": {"fps": given.hz}, "cdf": {"version": "0.3.1"}},
    }
    return {"meta.json": meta, "tracking.jsonl": (line(*each) for each in given.frames())}


def _utc(period, time_s):
    return (KICK_OFF + datetime.timedelta(hours=period - 1, seconds=time_s)).isoformat(timespec="milliseconds")


PROVIDERS = {
    "Tracab": _tracab,
    "SkillCorner": _skillcorner,
    "Second Spectrum": _second_spectrum,
    "PFF": _pff,
    "Sportec": _sportec,
    "CDF": _cdf,
}
