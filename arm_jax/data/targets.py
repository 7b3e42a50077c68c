"""The action model's labels: what followed each scene."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from arm_jax.core.frames import AnyArray
from arm_jax.core.match.record import Action, Match
from arm_jax.core.pitch import get_array_module
from arm_jax.core.reprs import shorten_repr
from arm_jax.data.episodes import MatchScenes, get_attack_signs
from arm_jax.data.scenes import LOSS, SHOT, PlayerStates, get_team_mates, select_player

DRIFT_HORIZON_S = (0.9, 6.0)  # the range of the time to the frame at which the drift is measured


@shorten_repr
class Targets(NamedTuple):
    """What followed each frame. Vectors are on the frame's axes, with the attack towards +x."""

    outcome: Float[AnyArray, "*frame outcome"]  # the paper's y^A over the passes, a loss and a shot; 0 if censored
    any_pass: Bool[AnyArray, " *frame"]  # a pass to an unknown or absent receiver; `outcome` is then 0
    wait_s: Float[AnyArray, " *frame"]  # the time to the action, or to censoring
    displacement_m: Float[AnyArray, "*frame 2"]  # of the carrier over `wait_s`
    placed: Bool[AnyArray, " *frame"]  # the displacement is known, and `wait_s` is above 0
    completed: Bool[AnyArray, " *frame"]
    drift_m_s: Float[AnyArray, "*frame player 2"] | None = None  # each player's mean velocity until a later frame
    drifted: Bool[AnyArray, "*frame player"] | None = None  # where that is known
    unrecorded: Bool[AnyArray, "*frame outcome"] | None = None  # outcomes that the data never labels
    teacher_log_rates: Float[AnyArray, "*frame piece outcome"] | None = None  # another model's, to stay close to
    # Where `graph_batches` took each graph from, or -1 for padding. No loss reads them.
    match_index: Int[AnyArray, " *frame"] | None = None  # into its `matches`
    spell: Int[AnyArray, " *frame"] | None = None  # into `match.spells`
    frame: Int[AnyArray, " *frame"] | None = None  # into the match's frames


def restrict_targets(players: PlayerStates, targets: Targets) -> Targets:
    """Relabel a pass whose receiver is more likely absent than present as `any_pass`."""
    xp, mates = get_array_module(players.position, targets.outcome), get_team_mates(players)
    passes = targets.outcome[:, :LOSS]
    total, present_total = passes.sum(-1, keepdims=True), (passes * mates).sum(-1, keepdims=True)
    is_named = present_total > total / 2
    passes = is_named * passes * mates * total / xp.where(is_named, present_total, 1)
    return targets._replace(
        outcome=xp.concatenate([passes, targets.outcome[:, LOSS:]], axis=-1),
        any_pass=(targets.any_pass | (total[:, 0] > 0)) & ~is_named[:, 0] & mates.any(-1),
    )


def make_targets(
    match: Match, match_scenes: MatchScenes, intended: Float[np.ndarray, "spell player"] | None = None
) -> Targets:
    """Return the targets of a match's scenes.

    Args:
        match: The source of the scenes.
        match_scenes: From `build_match_scenes`.
        intended: The receiver model's probabilities, which label the failed passes that name no receiver.

    Returns:
        A row for each scene, with the players in its slots.
    """
    (players, _), frame, spell, columns = match_scenes
    spells = match.spells
    action, receiver = spells.action[spell], spells.receiver[spell]
    passes = (columns == receiver[:, None]).astype(np.float32)
    if intended is not None:
        is_unnamed = (receiver < 0) & ~spells.success[spell]
        passes[is_unnamed] = intended[spell[is_unnamed, None], columns[is_unnamed]]
    passes *= get_team_mates(players) & (action == Action.PASS)[:, None]
    total = passes.sum(-1, keepdims=True)
    outcome = np.pad((total > 0.5) * passes / np.maximum(total, 0.5), ((0, 0), (0, 2)))
    outcome[:, LOSS], outcome[:, SHOT] = action == Action.LOSS, action == Action.SHOT

    wait_s = np.maximum(spells.end_s[spell] - match.time_s[frame], 0).astype(np.float32)
    sign = get_attack_signs(match, match_scenes)[:, None]
    displacement_m = spells.end_xy[spell] * sign - select_player(players.position, players.carrier)
    has_displacement = np.isfinite(displacement_m).all(-1) & (wait_s > 0.01)
    drift_m_s = _compute_drift_m_s(match, match_scenes) * sign[..., None]
    has_drift = np.isfinite(drift_m_s).all(-1) & players.present
    targets = Targets(
        outcome=outcome,
        any_pass=np.isin(action, (Action.PASS, Action.CLEARANCE)),
        wait_s=wait_s,
        displacement_m=np.where(has_displacement[:, None], displacement_m, 0).astype(np.float32),
        placed=has_displacement,
        completed=np.asarray(spells.success[spell]),
        drift_m_s=np.where(has_drift[..., None], drift_m_s, 0).astype(np.float32),
        drifted=has_drift,
    )
    return restrict_targets(players, targets)


def _compute_drift_m_s(match: Match, match_scenes: MatchScenes) -> Float[np.ndarray, "scene slot 2"]:
    """Return each player's mean velocity until the first frame with players within `DRIFT_HORIZON_S`, or NaN."""
    min_horizon_s, max_horizon_s = DRIFT_HORIZON_S
    clock, frame = match.clock_s, match_scenes.frame
    candidates = np.flatnonzero(np.isfinite(match.positions[..., 0]).any(-1))
    later = candidates[
        np.searchsorted(clock[candidates], clock[frame] + min_horizon_s - 1e-3) % max(len(candidates), 1)
    ]
    span_s = clock[later] - clock[frame]
    start, end = (match.positions[index[:, None], match_scenes.columns] for index in (frame, later))
    return (end - start) / np.where((span_s > 0) & (span_s < max_horizon_s), span_s, np.nan)[:, None, None]
