"""Real possessions against generated ones (section 4.4).

Each possession is rolled out once, blind, from its first frame. Nothing that really followed reaches its futures.
"""

from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from arm_jax import ValueModel, compute_conceded_goals, load, spell_xg
from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Match
from arm_jax.core.reprs import shorten_repr
from arm_jax.core.training.runs import Run, load_run
from pcm_jax.benchmark import tables
from pcm_jax.benchmark.comparison import generate_futures, observe_seconds
from pcm_jax.benchmark.examples import GeneratedPlay
from pcm_jax.benchmark.players import build_player_table
from pcm_jax.benchmark.rollouts import SAMPLES
from pcm_jax.control.epv import Grid, load_epv, map_value
from pcm_jax.control.parameters import GRID
from pcm_jax.control.validation import ArrayArgument, validate_maps
from pcm_jax.data.sequences import OpenPlay
from pcm_jax.model.batches import validate_count
from pcm_jax.model.forecasts import forecast
from pcm_jax.model.trained import Model, validate_model

Generator = Literal["players", "maps"]


@shorten_repr
class Benchmark(NamedTuple):
    """One match judged. docs/possession-model.md describes every column."""

    possessions: pd.DataFrame  # a row for each possession judged
    seconds: pd.DataFrame  # a row for each second of each, from 0 until after its end
    players: pd.DataFrame  # a row for each player in each
    real_maps: Float[np.ndarray, "second row column"]  # for the rows of `seconds`; NaN if untracked or over
    benchmark_maps: Float[np.ndarray, "second row column"]  # the mean generated map; NaN before the rollout
    match: Match  # as it was drawn, with the players off camera estimated
    left_out: dict[str, int]  # possessions, by cause
    source: Match  # as it was given
    goals: pd.DataFrame  # a row for each goal, judged or not
    generator: str  # "players", "maps", or "gaussian" for the network of a format-1 run
    futures: dict[int, GeneratedPlay]  # what `generated_play` gives, by possession


def load_arm_run(run: str, model: Any) -> tuple[Any, Run]:
    """Return `arm_jax.load(run, model)`, and the record of what that model was trained on."""
    return load(run, model), load_run(run, model, Path(str(resources.files("arm_jax") / "weights")))


def benchmark_maps(
    model: Model, maps: ArrayArgument, key: Array, epv: Grid | None = None, samples: int = 16
) -> tuple[Float[Array, " second"], Float[Array, "sample second"]]:
    """The paper's comparison (Fig. 7) for one sequence of maps. It knows no players and no end of the possession.

    Args:
        model: From `load`.
        maps: Pitch control, a second apart, as `[second, 32, 50]`.
        key: A random key.
        epv: A possession-value grid; by default the shipped one.
        samples: How many rollouts to draw from the first map.

    Returns:
        The real value of each map after the first, and the generated ones as `[sample, second]`.
    """
    maps, epv = validate_maps(maps, 3), load_epv() if epv is None else epv
    generated = forecast(model, jax.numpy.broadcast_to(maps[0], (samples, *maps.shape[1:])), len(maps) - 1, key)
    return map_value(maps[1:], epv), map_value(generated, epv)


def generated_play(benchmark: Benchmark, possession: int) -> GeneratedPlay | None:
    """Three of the futures that a possession was judged against, to watch.

    Args:
        benchmark: From `benchmark_match`.
        possession: A value of the `possession` column of its tables.

    Returns:
        A typical, a good and a poor future, by goals, each played to its end; None if the map VRNN was the generator.
    """
    if possession not in benchmark.possessions.possession.to_numpy():
        raise InputError(f"match {benchmark.match.id} has no judged possession {possession}; take one from its tables")
    return benchmark.futures.get(possession)


def benchmark_match(
    model: Model,
    match: Match,
    epv: Grid | None = None,
    seed: int = 0,
    samples: int = SAMPLES,
    only: Iterable[int] | None = None,
    *,
    generator: Generator | None = None,
    value: ValueModel | None = None,
) -> Benchmark:
    """Judge every possession, set pieces included. A match of key frames alone gives empty tables.

    Args:
        model: From `load`.
        match: From `arm_jax.read_match`.
        epv: A possession-value grid, for the value of space; by default the shipped one.
        seed: Seeds the futures.
        samples: The number of futures of each possession. A dangerous start gets up to 16 times as many.
        only: The possessions to judge, by their numbers in the tables. Their futures are the same as ever.
        generator: Which VRNN draws the futures. By default it is that over the players, if the run has one.
        value: The model of threat and xG; by default `arm_jax.load(model="value")`.

    Returns:
        The tables, and what a picture of each possession needs.
    """
    kind, samples = _select_generator(model, generator), validate_count("samples", samples)
    epv = load_epv() if epv is None else np.asarray(epv, np.float32)
    if epv.shape != GRID:
        raise InputError(f"the possession-value grid has shape {epv.shape}; pass a {GRID} one, as `load_epv` gives")
    if not isinstance(match, Match):
        raise InputError(f"match is a {type(match).__name__}; pass one from arm_jax.read_match")
    value, play = load(model="value") if value is None else value, OpenPlay(match)
    seconds = tables.build_second_table(play)
    is_continuous = not seconds.empty
    if only is not None:
        seconds = seconds[seconds.possession.isin(list(only))].reset_index(drop=True)

    observed, xg = observe_seconds(model, value, play, seconds, epv), spell_xg(value, match)
    generated = generate_futures(model, value, observed, epv, kind == "maps", seed, samples)
    table = tables.build_possession_table(
        observed, generated, xg, compute_conceded_goals(value, match), kind == "players"
    )
    return Benchmark(
        possessions=table,
        seconds=seconds.assign(value=observed.ended_value, threat=observed.threat, **generated.curves),
        players=build_player_table(model, observed, generated, epv),
        real_maps=observed.maps,
        benchmark_maps=generated.mean_maps,
        match=play.match,
        left_out={tables.UNTRACKED: 0 if is_continuous else len(play)},
        source=match,
        goals=tables.build_goal_table(play, table, is_continuous, xg),
        generator=kind,
        futures=generated.examples,
    )


def _select_generator(model: Model, generator: Generator | None) -> str:
    validate_model(model)
    if generator not in (None, "players", "maps"):
        raise InputError(f'generator is {generator!r}; pass "players" or "maps"')
    if generator == "players" and not model.has_players:
        raise InputError("a run of the paper's preset generates maps alone; drop the generator, or use a default run")
    if generator == "maps" or not model.has_players:
        validate_model(model, "cvrnn")
        return "maps"
    return "gaussian" if model.players is None else "players"
