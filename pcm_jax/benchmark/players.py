"""Each player's share of the space in a possession."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from arm_jax import player_roles
from arm_jax.core.pitch import TEAM_SIZE
from pcm_jax.benchmark.comparison import Generated, Observed
from pcm_jax.benchmark.space import compute_player_shares
from pcm_jax.control.epv import Grid
from pcm_jax.data.sequences import ATTACKING
from pcm_jax.model.trained import Model


def rescale_shares(
    shares: Float[np.ndarray, "row player"], attack_value: Float[np.ndarray, " row"], epv: Grid
) -> np.ndarray:
    """Return shares whose values add up to exactly the attack's value, and the defenders' to the rest."""
    teams = shares.reshape(-1, 2, TEAM_SIZE)
    totals = np.column_stack([attack_value, epv.sum() - attack_value])[..., None]
    return (teams * totals / np.maximum(teams.sum(-1, keepdims=True), 1e-12)).reshape(shares.shape)


def build_player_table(model: Model, observed: Observed, generated: Generated, epv: Grid) -> pd.DataFrame:
    """Return each player's means over a possession's compared seconds. Each second uses another pair of the futures."""
    rows, play, match = observed.compared, observed.play, observed.play.match
    start, ahead_s, frames = observed.start[rows], observed.ahead_s[rows, None], observed.get_frames(rows)
    shares = compute_player_shares(model, frames, frames.goalkeeper, epv)
    held = rescale_shares(shares[..., 1], observed.value[rows], epv)
    expected = np.full_like(held, np.nan)
    if generated.expectation is not None:
        pair = (2 * ahead_s + np.arange(2)) % generated.going_on.shape[1]
        paths = generated.rollouts.select(start[:, None], np.maximum(ahead_s, 1), pair)
        expected = compute_player_shares(model, paths, frames.goalkeeper[:, None], epv)[..., 1].mean(1)
        expected = np.where(ahead_s > 0, rescale_shares(expected, generated.going_on[rows].mean(1), epv), held)

    possession = observed.possession[start]
    row, slot = np.nonzero(play.slots[possession] >= 0)
    keys = {"possession": possession[row], "player": play.slots[possession[row], slot], "attacking": ATTACKING[slot]}
    measures = {"control_share": shares[..., 0], "value": held, "expected_value": expected}
    cells = observed.frame[rows, None], play.slots[possession]
    is_observed = np.isfinite(match.positions[cells][..., 0]) & (cells[0] >= 0)
    measures["observed_share"] = is_observed if match.observed is None else is_observed & match.observed[cells]
    table = pd.DataFrame(keys | {name: each[row, slot].astype(float) for name, each in measures.items()})
    table = table.groupby(list(keys), as_index=False).mean()
    roster, player = match.players, table.player.to_numpy()
    names = {"player_id": roster.id, "name": roster.name, "number": roster.number, "identified": roster.identified}
    names |= {"team": np.where(roster.is_home, match.home, match.away), "position": player_roles(match)}
    table.insert(0, "match", match.id)
    columns = {column: np.array(values)[player] for column, values in names.items()}
    return table.assign(gain=table.value - table.expected_value, **columns)
