"""The parts of a training loop of your own, for every network: init, batches, loss and save."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jaxtyping import Array

from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Match
from arm_jax.core.match.sources import MatchData, list_matches
from arm_jax.core.training.examples import Examples
from arm_jax.core.training.runs import Recipe, Run, claim_run, save_run
from arm_jax.core.training.split import Split, make_split
from arm_jax.core.training.task import Example, Params, Schedule, Task
from pcm_jax.control.maps import compute_control_maps
from pcm_jax.control.parameters import DEFAULTS, GRID, ControlParameters
from pcm_jax.data.sequences import OpenPlay
from pcm_jax.data.windows import get_window_frames, select_complete
from pcm_jax.model import cvrnn, player_vrnn
from pcm_jax.model.batches import validate_count, validate_key
from pcm_jax.model.classifier import Classifier
from pcm_jax.model.configs import ClassifierConfig, CVRNNConfig, PlayerConfig
from pcm_jax.model.legacy import format_2
from pcm_jax.model.trained import CALIBRATED_FIELDS, Model, load_parts, load_possession_run, validate_model
from pcm_jax.training import tasks
from pcm_jax.training.examples import build_labelled_windows, build_pair_examples
from pcm_jax.training.trainer import PARTS
from pcm_jax.trajectory import examples as trajectory_examples
from pcm_jax.trajectory import losses as trajectory_losses
from pcm_jax.trajectory.config import TrajectoryConfig
from pcm_jax.trajectory.trained import load_run_or_shipped, load_shipped_model
from pcm_jax.trajectory.training import build_task


class Network(NamedTuple):
    """What this module needs to know of one kind of network."""

    name: str  # of its field in `Model`, and of its run
    init: Callable[[Any, Array], Params]  # (config, key)
    make_task: Callable[[Any, ControlParameters], Task]
    build_examples: Callable[[Match, np.ndarray, ControlParameters], Example | None]  # from the frames of a mask


def _build_windows(match: Match, is_allowed: np.ndarray, control: ControlParameters) -> Example:
    return build_labelled_windows(OpenPlay(match), is_allowed, 1.0, control)


def _build_map_sequences(match: Match, is_allowed: np.ndarray, control: ControlParameters) -> Example:
    windows = select_complete(_build_windows(match, is_allowed, control))
    return {
        "maps": compute_control_maps(get_window_frames(windows), control).astype(np.float16),
        "labels": windows["labels"],
    }


NETWORKS: dict[type, Network] = {
    PlayerConfig: Network(
        "players",
        player_vrnn.init_params,
        tasks.make_task,
        _build_windows,
    ),
    CVRNNConfig: Network("cvrnn", cvrnn.init_cell, tasks.make_task, _build_map_sequences),
    TrajectoryConfig: Network(
        "trajectory",
        trajectory_losses.init_params,
        lambda config, _: build_task(config),
        lambda match, is_allowed, _: trajectory_examples.build_examples(match, is_allowed),
    ),
    ClassifierConfig: Network(
        "classifier",
        lambda config, key: Classifier(config).init(key, np.zeros((2, *GRID), np.float32))["params"],
        tasks.make_task,
        lambda match, is_allowed, control: build_pair_examples(_build_windows(match, is_allowed, control), control),
    ),
}


def _get_network(config: object) -> Network:
    if (network := next((NETWORKS[kind] for kind in NETWORKS if isinstance(config, kind)), None)) is None:
        names = ", ".join(kind.__name__ for kind in NETWORKS)
        raise InputError(f"config={config!r} is no network's config; pass one of {names}")
    return network


def init_model(key: Array, *configs: Any) -> Model:
    """Return a model with an untrained network for each config.

    Args:
        key: A random key.
        *configs: Any of `PlayerConfig`, `CVRNNConfig`, `ClassifierConfig` and `TrajectoryConfig`.
            The default is `PlayerConfig()`.

    Returns:
        A pytree. Its weights are under `players`, `cvrnn`, `classifier` and `trajectory`.
    """
    fields: dict[str, Any] = {}
    for index, config in enumerate(configs or [PlayerConfig()]):
        network = _get_network(config)
        if isinstance(config, format_2.Config):  # a loaded model's: its sizes, with the current architecture
            config = PlayerConfig(**vars(config))
        params = jax.jit(network.init, static_argnums=0)(config, jax.random.fold_in(validate_key(key), index))
        fields |= {network.name: params, f"{network.name}_config": config}
    return Model(**fields)


def window_batches(
    matches: MatchData,
    split: Split | None = None,
    part: Literal["train", "validation", "test"] = "train",
    *,
    config: Any = PlayerConfig(),  # noqa: B008
    batch_size: int = 16,
    epochs: int = 1,
    seed: int = 0,
    control: ControlParameters = DEFAULTS,
) -> Iterator[Example]:
    """Yield shuffled batches of one shape for `window_loss`. The examples are kept on disk.

    Args:
        matches: The matches to train on. A window starts at every second of every possession.
        split: From `arm_jax.make_split`. Without one, every frame is used.
        part: The part of the split to use.
        config: Its type selects the network whose examples are built. Labels are the rule's.
        batch_size: Windows in a batch. An epoch's last batch is filled up with its first windows.
        epochs: The number of passes.
        seed: Seeds the order.
        control: The model's parameters of pitch control.

    Returns:
        Dictionaries of arrays, whose first axis counts the windows.
    """
    build, batch_size = _get_network(config).build_examples, validate_count("batch_size", batch_size)
    matches = list_matches(matches)
    masks = (split.frames(match, part) if split else np.ones(len(match.time_s), bool) for match in matches)
    parts = zip(matches, masks, strict=True)
    examples = Examples((match.id, build(match, mask, control)) for match, mask in parts if mask.any())
    if not len(examples):
        raise InputError(f"matches hold no tracked possession in the {part} part; pass continuous tracking")
    for epoch in range(epochs):
        order = np.random.default_rng([seed, epoch]).permutation(len(examples))
        yield from map(examples.take, np.resize(order, (-(-len(order) // batch_size), batch_size)))


def window_loss(model: Model, batch: Example, key: Array, network: str = "players", training: bool = True) -> Array:
    """Return the mean loss that `train` minimises, on one batch. It is pure.

    Args:
        model: From `init_model` or `load`.
        batch: From `window_batches`, for that network's config.
        key: A random key, for the latent and the augmentation.
        network: `players`, `cvrnn`, `classifier` or `trajectory`. Mark it and `training` static under `jit`.
        training: Whether to augment the windows.

    Returns:
        A scalar.
    """
    names = [each.name for each in NETWORKS.values()]
    if network not in names:
        raise InputError(f"network={network!r} must be one of {', '.join(names)}")
    validate_model(model, network)
    config = getattr(model, f"{network}_config")
    loss = functools.partial(_get_network(config).make_task(config, model.control).loss, getattr(model, network))
    keys = jax.random.split(validate_key(key), len(next(iter(batch.values()))))
    return jax.vmap(lambda example, key: loss(example, key, training)[0])(batch, keys).mean()


def _is_shipped_trajectory(model: Model) -> bool:
    shipped = load_shipped_model()
    is_same_network = model.trajectory_config == shipped.config
    return is_same_network and jax.tree.all(jax.tree.map(np.array_equal, model.trajectory, shipped.params))


def save(
    model: Model,
    run: str | Path,
    trained_on: Split | MatchData,
    start_from: str | Path | None = None,
    overwrite: bool = False,
) -> None:
    """Store a model as a run, for `load`, `eval --run` and `report --run`.

    Args:
        model: One network, or a map VRNN with its classifier and, optionally, a player VRNN. A trajectory model
            beside those is stored too, unless it is the shipped one.
        run: The run's directory.
        trained_on: The split that it learned from, or all the matches that it saw. `eval` never scores those.
        start_from: The run that its weights began as, or "pretrained". What that saw is not scored either, and its
            regression baseline is kept.
        overwrite: Replace a run that the directory holds.
    """
    validate_model(model)
    names = [name for name in ("cvrnn", *PARTS) if getattr(model, name) is not None]
    has_own_trajectory = bool(names) and model.trajectory is not None and not _is_shipped_trajectory(model)
    names = names or ["trajectory"] * (model.trajectory is not None)
    if names not in (["players"], ["classifier"], ["trajectory"]) and names[:2] != ["cvrnn", "classifier"]:
        raise InputError(f"model holds {names}; a run holds one network, or a cvrnn with its classifier")
    split = trained_on
    baseline: dict[str, Any] = {}
    if not isinstance(split, Split):
        split = Split(tuple(share._replace(starts_s=(0.0,), parts=("train",)) for share in make_split(split).shares))
    for parent in () if start_from is None else load_parts(load_possession_run(start_from)).values():
        split = split.after(parent.recipe.split)
        baseline |= {name: value for name, value in parent.calibration.items() if name == "regressions"}

    def build_run(name: str, directory: Path) -> Run:
        config = getattr(model, f"{name}_config")
        stored = tasks.describe_config(config, model.control) | ({"needs": names[1:]} if name == "cvrnn" else {})
        fitted = {field: getattr(model, field) for field in CALIBRATED_FIELDS.get(name, ())}
        calibration = {field: np.asarray(value).tolist() for field, value in fitted.items() if value is not None}
        params = jax.device_get(getattr(model, name))
        run_split = split
        if name == "trajectory" and start_from is not None:
            run_split = split.after(load_run_or_shipped(start_from).recipe.split)
        return Run(directory, Recipe(name, stored, Schedule(), run_split), params, True, [], calibration | baseline)

    extra_parts = ("trajectory",) * has_own_trajectory
    runs = [*(build_run(name, Path(run, name)) for name in (*names[1:], *extra_parts)), build_run(names[0], Path(run))]
    with claim_run(Path(run), names[0], overwrite=overwrite, parts=PARTS * (names[0] == "cvrnn") + extra_parts):
        for part in runs:
            save_run(part)
