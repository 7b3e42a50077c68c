"""Which of a table's objects are the ball, and which team each of the others is in."""

import numpy as np
import pandas as pd
from jaxtyping import Bool

from arm_jax.core.errors import InputError
from arm_jax.core.match.repair.sides import KEEPER_LABELS
from arm_jax.core.match.repair.sightings import Sightings

SIDES = ("home", "away")
BALL = r"(?i)(sports?|soccer|foot)?[\W_]*ball[\W_]*\d*"
OFFICIAL = r"(?i).*(ref|official|assistant|lines|umpire|staff|coach|bench).*"
JUDGED_ROWS = 500_000


def sides_of(team: pd.Series, clubs: tuple[str, str]) -> pd.Series:
    """`home`, `away` or `ball` in lower case, with the clubs' names standing for the first two. Others stay."""
    codes, labels = pd.factorize(team)
    known = {clubs[0].lower(): "home", clubs[1].lower(): "away"} | {word: word for word in (*SIDES, "ball", "")}
    return pd.Series(pd.Index([known.get(label.lower(), label) for label in labels], dtype=str).take(codes), team.index)


def sort_objects(sightings: Sightings, listed: pd.DataFrame, clubs: tuple[str, str]) -> Bool[np.ndarray, " object"]:
    """Settle each object's team. Afterwards those of neither side are the ball, or are to be left out.

    Args:
        sightings: The table, whose `objects` and `who` are mended in place.
        listed: The players table.
        clubs: The names of the home and the away team.

    Returns:
        Which objects are the ball.
    """
    objects = sightings.objects
    objects["team"] = sides_of(objects["team"], clubs)
    sightings.aliases = {alias: (team.lower(), name) for alias, (team, name) in sightings.aliases.items()}
    on_sheet = listed[listed["team"].isin(SIDES)].drop_duplicates("player_id", keep=False)
    side = objects["player_id"].map(on_sheet.set_index("player_id")["team"])
    unlabelled = ~objects["team"].isin([*SIDES, "ball"]) & ~objects["team"].str.fullmatch(OFFICIAL)
    objects["team"] = objects["team"].mask(unlabelled & side.notna(), side)
    if (keepers := objects["team"].str.lower().isin(KEEPER_LABELS)).any():
        objects["team"] = objects["team"].mask(keepers, "home")  # until `return_goalkeepers` has looked
        sightings.note("inferred", "a goalkeeper of no team is the home team's, unless he is seen in the other goal")
    _settle_flicker(sightings, side)
    balls = _find_balls(sightings)
    _account_for_the_rest(sightings, balls)
    return balls


def _settle_flicker(sightings: Sightings, listed_side: pd.Series) -> None:
    """An id with several labels is one player, unless it is in two teams at once, as a shirt number is."""
    objects = sightings.objects.assign(rows=sightings.counts(), listed=listed_side)
    named = (objects["player_id"] != "") & (objects["rows"] > 0) & ~objects["team"].str.fullmatch(BALL)
    sided = objects["team"].isin(SIDES)
    doubled = named & (named.groupby(objects["player_id"]).transform("sum") > 1)
    doubled &= (named & sided).groupby(objects["player_id"]).transform("any")
    if doubled.any():
        at_once = _at_once(sightings, doubled.to_numpy())
        doubled &= ~at_once.groupby(objects["player_id"]).transform("any")
        if (at_once & sided).groupby(objects["player_id"]).sum().max() > 1:  # shirt numbers
            doubled &= objects["team"].where(sided).groupby(objects["player_id"]).transform("nunique") < 2
    if doubled.any():
        rivals = objects[doubled].assign(votes=objects["rows"] * np.where(sided, 3, 1))
        teams = rivals.groupby(["player_id", "team"])["votes"].sum().sort_values(kind="stable").reset_index()
        winner = rivals["player_id"].map(teams.groupby("player_id")["team"].last())
        winner = winner.mask(rivals["listed"].notna(), rivals["listed"].astype(str))
        overruled = rivals["rows"][winner != rivals["team"]]
        if overruled[sided & rivals["listed"].isna()].sum() > 0.25 * objects["rows"][sided].sum():
            remedy = "call the same team home throughout, or give each id's team in the players table"
            raise InputError(f"{sightings.source}: many ids are in both teams for long; {remedy}")
        sightings.count("repaired", overruled.sum(), "rows that named another team than their id is in")
        objects.loc[doubled, "team"] = winner
    numbers, distinct = pd.factorize(pd.MultiIndex.from_frame(objects[["team", "player_id"]]))
    if len(distinct) < len(objects):
        sightings.renumber(numbers)
    sightings.objects = distinct.to_frame(index=False, name=["team", "player_id"]).astype(str)


def _at_once(sightings: Sightings, chosen: Bool[np.ndarray, " object"]) -> pd.Series:
    """Which of the chosen objects are mostly seen beside another of the same id."""
    some_frames = np.arange(len(sightings.period)) % (len(sightings.who) // JUDGED_ROWS + 1) == 0
    rows = np.flatnonzero(sightings.of(chosen) & some_frames[sightings.frame])
    seen = pd.DataFrame({"frame": sightings.frame[rows], "who": sightings.who[rows]}).drop_duplicates()
    seen["id"] = pd.factorize(sightings.objects["player_id"])[0][seen["who"]]
    share = seen.duplicated(["frame", "id"], keep=False).groupby(seen["who"]).mean()
    return share.reindex(sightings.objects.index) > 0.5


def _find_balls(sightings: Sightings) -> Bool[np.ndarray, " object"]:
    """By its team, else by its id, else as the one object of no team that outruns the players."""
    team, name = sightings.objects["team"], sightings.objects["player_id"]
    sighted, sided = sightings.counts() > 0, team.isin(SIDES)
    balls = (team.str.fullmatch(BALL) | (name.str.fullmatch(BALL) & ~sided)).to_numpy() & sighted
    if balls.any() or (balls := name.str.fullmatch(BALL).to_numpy() & sighted).any():
        return balls
    others = np.flatnonzero(~sided & ~team.str.fullmatch(OFFICIAL) & ~name.str.fullmatch(OFFICIAL) & sighted)
    if not len(others) or team[sided].nunique() < 2:
        return balls
    rows = slice(JUDGED_ROWS)
    seen = pd.DataFrame({"frame": sightings.frame[rows], "who": sightings.who[rows], "xy": sightings.xy[rows]})
    seen = seen[~seen.duplicated(["frame", "who"], keep=False)].sort_values(["who", "frame"])
    steps = np.abs(np.diff(seen["xy"].to_numpy()))[followed := np.diff(seen["who"]) == 0]
    steps /= np.diff(sightings.clock_s[seen["frame"]])[followed]
    pace = pd.Series(steps).groupby(seen["who"].to_numpy()[1:][followed]).quantile(0.9).reindex(team.index)
    fast = [other for other in others if pace[other] > 2 * pace[sided | (team == "")].median()]
    if len(fast) == 1:
        balls = np.arange(len(team)) == fast[0]
        sightings.note("inferred", f"the ball is the object with team {team[fast[0]]!r} and id {name[fast[0]]!r}")
    elif (team[others] == "").any():
        remedy = "write ball as its team, and referee for anyone else"
        raise InputError(f"{sightings.source}: no row is marked as the ball, but some have no team; {remedy}")
    return balls


def _account_for_the_rest(sightings: Sightings, balls: Bool[np.ndarray, " object"]) -> None:
    """Referees and strays are few. A label that fills the table is a team under another name."""
    team, counts = sightings.objects["team"], sightings.counts()
    sided = team.isin(SIDES).to_numpy()
    unknown = ~sided & ~balls & ~team.str.fullmatch(OFFICIAL).to_numpy()
    short = counts[sided].sum() < 20 * len(sightings.period)
    one_sided = team[sided & (counts > 0)].nunique() < 2
    if counts[unknown].sum() > (0 if one_sided else 0.25 * counts[sided].sum()) and short:
        label = pd.Series(counts[unknown]).groupby(team[unknown].to_numpy()).sum().idxmax()
        remedy = "write home, away or ball, name the clubs in match.json, or give each id's team in a players table"
        shown = repr(str(label)[:40]) if label else "not given"
        raise InputError(f"{sightings.source}: for many positions the team is {shown}; {remedy}")
    sightings.count("dropped", counts[~sided & ~balls].sum(), "rows of referees and unknown objects")
    if not balls.any():
        sightings.note("inferred", "the table has no ball")
