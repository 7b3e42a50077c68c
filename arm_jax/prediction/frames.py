"""Predictions from graphs."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from arm_jax.core.chunks import get_chunk_size, is_traced, select_rows
from arm_jax.core.frames import AnyArray
from arm_jax.core.reprs import shorten_repr
from arm_jax.core.training.task import Params
from arm_jax.data.augmentation import transform_scenes, transform_vectors
from arm_jax.data.examples import pad_rows
from arm_jax.data.graphs import Edges, read_graphs, split_graphs, validate_graphs
from arm_jax.data.scenes import LOSS, SHOT, Scenes, get_team_mates, select_player
from arm_jax.model import rates
from arm_jax.model.action import MovementHead, NetworkOutputs
from arm_jax.model.config import Config
from arm_jax.model.features import Features
from arm_jax.model.mixture import Mixture
from arm_jax.model.networks import build_rate_network, compute_frame_features, get_reflections, mask_inputs
from arm_jax.model.trained import Model

WAIT_LEVELS = (0.1, 0.25, 0.5, 0.75, 0.9)
CHUNK_FRAMES = 64  # the activations of this many frames fit a CPU's cache


@shorten_repr
class Prediction(NamedTuple):
    """The distribution of the spell's outcome A, the time T to it, and the carrier's position X then, at each frame.

    Probabilities and waits are 0 where `valid` is false.
    """

    pass_probs: Float[AnyArray, "*frame player"]  # P(A = a pass to this player, completed or not)
    loss_prob: Float[AnyArray, " *frame"]  # P(A = a loss)
    shot_prob: Float[AnyArray, " *frame"]  # P(A = a shot)
    completion_probs: Float[AnyArray, "*frame player"]  # P(completed | A = a pass to this player)
    giveaway_prob: Float[AnyArray, " *frame"]  # P(A = a loss or a failed pass)
    expected_wait_s: Float[AnyArray, " *frame"]  # E[T]
    median_wait_s: Float[AnyArray, " *frame"]
    wait_quantiles_s: Float[AnyArray, "*frame level"]  # of T, at `WAIT_LEVELS`
    movement: Mixture  # p(X | T = the expected wait, or the given one), on the pitch
    log_rates: Float[AnyArray, "*frame piece outcome"]  # log hazards of the passes, a loss and a shot; see `rates`
    valid: Bool[AnyArray, " *frame"]  # there is a carrier, and he is present


def predict(model: Model, graphs: jraph.GraphsTuple, wait_s: Float[ArrayLike, "*#frame"] | None = None) -> Prediction:
    """Predict how each frame's spell will end. No frame's result depends on a later frame.

    Outside `jit`, `vmap` and `grad`, a long input is processed in chunks, so only the result grows with its length.

    Args:
        model: From `load`.
        graphs: From `make_graphs`. They may be batched, padded or pruned with jraph.
        wait_s: The wait on which `movement` is conditioned; by default the expected wait (section 3.6).

    Returns:
        A row for each graph. A padding graph is not `valid`.
    """
    return _map_graphs(_predict_graphs, model, graphs, wait_s)


def node_embeddings(model: Model, graphs: jraph.GraphsTuple) -> Float[Array, "frame node width"]:
    """Return the embeddings that the action model's heads read, for probes and downstream models.

    Args:
        model: From `load` or `init_model`.
        graphs: From `make_graphs` or `graph_batches`.

    Returns:
        For each frame, the players' embeddings and then the ball's, concatenated over the ensemble's members. An absent
        player's is zero. The pitch is not mirrored.
    """
    return _map_graphs(_embed_graphs, model, graphs, None)


def _map_graphs(function: Callable, model: Model, graphs: Any, wait_s: ArrayLike | None) -> Any:
    """Apply `function(model, graphs, state, wait_s) -> (state, results)` to all graphs, in chunks if they are many."""
    validate_graphs(graphs)
    frame_count = len(graphs.n_node)
    size = get_chunk_size(2 * CHUNK_FRAMES, frame_count)
    if frame_count <= size or is_traced(model, graphs, wait_s):
        return function(model, graphs, None, wait_s)[1]
    waits_s = None if wait_s is None else pad_rows(np.broadcast_to(wait_s, frame_count), frame_count + size)
    state, results = None, None
    for start, chunk in zip(range(0, frame_count, size), split_graphs(graphs, size), strict=True):
        state, part = function(model, chunk, state, select_rows(waits_s, slice(start, start + size + 1)))
        if results is None:
            results = jax.tree.map(lambda leaf: np.empty((frame_count, *leaf.shape[1:]), leaf.dtype), part)
        for whole, leaf in zip(jax.tree.leaves(results), jax.tree.leaves(part), strict=True):
            whole[start : start + size] = np.asarray(leaf)[: min(size, frame_count - start)]
    leaves, structure = jax.tree.flatten(results)
    del results  # so that each host array is freed once it is on the device
    return structure.unflatten([jnp.asarray(leaves.pop(0)) for _ in range(len(leaves))])  # type: ignore[attr-defined]


@jax.jit
def _predict_graphs(model: Model, graphs: jraph.GraphsTuple, state: Any, wait_s: Any) -> tuple[Array, Prediction]:
    prediction, predict_movement, state = run_network(model, *read_graphs(graphs), state)
    if wait_s is not None:
        prediction = prediction._replace(movement=predict_movement(jnp.broadcast_to(wait_s, prediction.valid.shape)))
    return state, prediction


@jax.jit
def _embed_graphs(model: Model, graphs: jraph.GraphsTuple, state: Any, _: None) -> tuple[Array, Array]:
    scenes, edges = read_graphs(graphs)
    outputs, state = _apply_members(model, scenes, edges, state)
    present = jnp.pad(scenes.players.present, ((0, 0), (0, 1)), constant_values=True)
    return state, jnp.concatenate(list(outputs.nodes[:, 0]), axis=-1) * present[..., None]


def init_recurrent_state(config: Config, player_count: int) -> np.ndarray:
    """Return the recurrent state of every member and reflection before any frame. It is empty without a GRU."""
    state = build_rate_network(config).init_state(player_count)
    return np.zeros((config.members, len(get_reflections(config)), *state.shape), np.float32)


def _apply_members(
    model: Model, scenes: Scenes, edges: Edges | None, state: AnyArray | None
) -> tuple[NetworkOutputs, Array]:
    """Return the outputs and the next state of each member on each reflection. No `edges` means complete graphs."""
    config, network = model.config, build_rate_network(model.config)
    views = jax.vmap(transform_scenes, (None, 0))(mask_inputs(config, scenes), get_reflections(config))
    features = jax.vmap(functools.partial(compute_frame_features, config))(views)
    state = init_recurrent_state(config, scenes.players.present.shape[1]) if state is None else state

    def apply_member(params: Params, scenes: Scenes, features: Features, state: Array) -> Any:
        return network.apply({"params": params["rates"]}, scenes, features, edges, state)

    apply_all = jax.vmap(jax.vmap(apply_member, (None, 0, 0, 0)), (0, None, None, 0))
    return apply_all(model.params, views, features, jnp.asarray(state))


def run_network(
    model: Model, scenes: Scenes, edges: Edges | None = None, state: AnyArray | None = None
) -> tuple[Prediction, Callable[[Array], Mixture], Array]:
    """Return the prediction, a function from waits to the movement, and the recurrent state after the last frame."""
    config, reflections = model.config, get_reflections(model.config)
    outputs, state = _apply_members(model, scenes, edges, state)
    origin = select_player(scenes.players.position, scenes.players.carrier)

    def predict_movement(wait_s: Array) -> Mixture:
        def apply_member(params: Any, carrier: Array, velocity: Array, reflection: Any) -> Mixture:
            mixture: Any = MovementHead(config).apply({"params": params["movement"]}, carrier, velocity, wait_s)
            return mixture._replace(means_m=origin[:, None] + transform_vectors(mixture.means_m, reflection))

        apply_all = jax.vmap(jax.vmap(apply_member, (None, 0, 0, 0)), (0, 0, 0, None))
        mixtures = apply_all(model.params, outputs.carrier, outputs.base_velocity, reflections)
        pooled = jax.tree.map(lambda x: jnp.moveaxis(x, 2, 0).reshape(len(origin), -1, *x.shape[4:]), mixtures)
        return pooled._replace(log_weights=pooled.log_weights - np.log(config.members * len(reflections)))

    log_rates, valid = _pool_log_rates(outputs.log_rates), jnp.asarray(scenes.context.valid)
    probs = valid[:, None] * jax.vmap(lambda row: rates.outcome_probs(row, config.edges_s))(log_rates)
    wait_s = valid * jax.vmap(lambda row: rates.expected_wait_s(row, config.edges_s))(log_rates)
    compute_quantiles = jax.vmap(lambda row, level: rates.wait_quantile_s(row, level, config.edges_s), (None, 0))
    quantiles_s = valid[:, None] * jax.vmap(compute_quantiles, (0, None))(log_rates, jnp.array(WAIT_LEVELS))
    completion = (
        valid[:, None] * get_team_mates(scenes.players) * jax.nn.sigmoid(outputs.completion_logits).mean((0, 1))
    )
    prediction = Prediction(
        pass_probs=probs[:, :LOSS],
        loss_prob=probs[:, LOSS],
        shot_prob=probs[:, SHOT],
        completion_probs=completion,
        giveaway_prob=probs[:, LOSS] + jnp.sum(probs[:, :LOSS] * (1 - completion), axis=-1),
        expected_wait_s=wait_s,
        median_wait_s=quantiles_s[:, WAIT_LEVELS.index(0.5)],
        wait_quantiles_s=quantiles_s,
        movement=predict_movement(wait_s),
        log_rates=log_rates,
        valid=valid,
    )
    return prediction, predict_movement, state


def _pool_log_rates(log_rates: Float[Array, "member view frame piece outcome"]) -> Float[Array, "frame piece outcome"]:
    """Return the geometric mean of the total hazards, times the mean of the distributions over the outcomes."""
    log_totals = jax.nn.logsumexp(log_rates, axis=-1, keepdims=True)
    log_fractions = jax.nn.logsumexp(log_rates - log_totals, axis=(0, 1)) - np.log(np.prod(log_rates.shape[:2]))
    return log_totals.mean((0, 1)) + log_fractions
