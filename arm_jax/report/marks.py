"""The shapes that a picture of a moment puts on the pitch."""

from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from contourpy import contour_generator
from jaxtyping import Float

from arm_jax.model.mixture import mixture_log_prob
from arm_jax.report.moments import Moment, Outlook

CLOUD_SHARES = (0.9, 0.7, 0.4)  # of the probability, inside each outline
MOST_LABELS, LEAST_LABELLED = 5, 0.03
SHIRT_RADIUS_M = 1.6  # roughly
LABEL_SIZES = {False: (3.7, 0.85), True: (2.9, 0.85)}  # half the width and height, in shirt radii; True is the risk's

_log_density = jax.jit(mixture_log_prob)
_COMPASS = np.column_stack([np.sin(np.arange(16) * np.pi / 8), np.cos(np.arange(16) * np.pi / 8)])


class Label(NamedTuple):
    player: int
    probability: float  # of a pass to him; for the carrier, of giving the ball away
    offset: Float[np.ndarray, " 2"]  # from him to its middle, in shirt radii


def cloud(outlook: Outlook) -> list[Float[np.ndarray, "point 2"]]:
    """Outlines of the smallest regions that hold `CLOUD_SHARES` of the chance of where he acts."""
    weights, means_m = np.exp(outlook.place.log_weights), np.asarray(outlook.place.means_m)
    centre = weights @ means_m
    spread_m = np.sqrt(weights @ (np.square(means_m - centre) + np.square(outlook.place.scales_m)[:, None]))
    x, y = centre[:, None] + 4 * spread_m[:, None] * np.linspace(-1, 1, 41)
    density = np.exp(np.asarray(_log_density(outlook.place, np.stack(np.meshgrid(x, y), axis=-1))))
    density[[0, -1]] = density[:, [0, -1]] = 0  # closes every outline
    ordered = np.sort(density, axis=None)[::-1]
    levels = ordered[np.searchsorted(np.cumsum(ordered) / ordered.sum(), CLOUD_SHARES)]
    contours = contour_generator(x, y, density, line_type="Separate")
    return [np.asarray(line) for level in levels for line in contours.lines(level)]


def labels(moment: Moment, outlook: Outlook) -> list[Label]:
    """The carrier's risk, the likeliest receivers, the best and the real one, each placed clear of what is drawn."""
    play, probs = moment.play, outlook.pass_probs
    positions, _ = play.at(outlook.time_s)
    likely = [int(player) for player in np.argsort(-probs)[:MOST_LABELS] if probs[player] >= LEAST_LABELLED]
    if moment.receiver >= 0 and moment.receiver not in likely and probs[moment.receiver] > 0:
        likely.append(moment.receiver)
    likely += [option.receiver for option in outlook.options if option.best and option.receiver not in (-1, *likely)]
    positions = positions / SHIRT_RADIUS_M
    corners = [positions[moment.carrier], moment.action_xy / SHIRT_RADIUS_M, moment.arrival_xy / SHIRT_RADIUS_M]
    legs = [corners[:2], corners[1:], *([corners[0], positions[player]] for player in likely[:2])]
    # What a label should not cover, as boxes: x, y, half the width and half the height.
    taken = [(*place, 1, 1) for place in positions]
    taken += [(*place, 0.3, 0.3) for start, end in legs for place in np.linspace(start, end, 20)]
    edge, placed = np.array([play.pitch_length + 6, play.pitch_width + 6]) / 2 / SHIRT_RADIUS_M, []
    for player in [moment.carrier, *likely]:
        half, boxes = np.array(LABEL_SIZES[player == moment.carrier]), np.array(taken)
        offsets = _COMPASS * (half + 1.45) / np.linalg.norm(_COMPASS, ord=4, axis=1, keepdims=True)
        spots = positions[player] + offsets
        overlaps = np.clip(half + boxes[:, 2:] - np.abs(spots[:, None] - boxes[:, :2]), 0, 2 * boxes[:, 2:]).prod(-1)
        best = np.argmin(np.nansum(overlaps, axis=1) + 10 * (np.abs(spots) + half > edge).any(axis=1))
        taken += [(*spots[best], *half)] * 2
        probability = outlook.giveaway_prob if player == moment.carrier else probs[player]
        placed.append(Label(player, probability, offsets[best]))
    return placed


def retention_curves(spells: pd.DataFrame) -> dict[bool, tuple[str, np.ndarray, np.ndarray]]:
    """By `is_home`: the team, minutes, and the running count of balls that it kept beyond expectation."""
    curves = {}
    for home, team in spells[spells.action != "stoppage"].groupby("is_home"):
        kept = np.cumsum(team.giveaway_prob.to_numpy(float) - team.gave_away.to_numpy(float))
        minutes = team.minute.to_numpy(float)
        curves[bool(home)] = team.team.iloc[0], np.append(minutes[0], minutes), np.append(0, kept)
    return curves
