"""A trained model: the networks of one run, and reading them from its folder."""

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from arm_jax.core.errors import InputError
from arm_jax.core.reprs import format_model
from pcm_jax.control.parameters import DEFAULTS, ControlParameters
from pcm_jax.model.configs import ClassifierConfig, CVRNNConfig, PlayerConfig
from pcm_jax.model.legacy import format_1, format_2
from pcm_jax.trajectory.config import TrajectoryConfig
from pcm_jax.trajectory.trained import WEIGHTS as WEIGHTS
from pcm_jax.trajectory.trained import load_run_or_shipped

if TYPE_CHECKING:
    from arm_jax.core.training.runs import Run

CONFIGS = {
    "cvrnn": CVRNNConfig,
    "classifier": ClassifierConfig,
    "players": PlayerConfig,
    "movement": format_1.MovementConfig,
    "trajectory": TrajectoryConfig,
}
CALIBRATED_FIELDS = {
    "players": ("spread", "hazard_offsets", "final_endings"),
    "cvrnn": ("coherence",),
    "trajectory": ("trajectory_spread",),
}
_FITTED = [field for fields in CALIBRATED_FIELDS.values() for field in fields]


@functools.partial(
    jax.tree_util.register_dataclass,
    data_fields=[*CONFIGS, *_FITTED],
    meta_fields=[*(f"{name}_config" for name in CONFIGS), "control"],
)
@dataclasses.dataclass(frozen=True, repr=False)
class Model:
    """The networks of a cvrnn run, as a pytree. One that the run lacks is None, and so is its config."""

    cvrnn: Any = None  # the VRNN over maps
    classifier: Any = None
    players: Any = None  # the VRNN over the players; the paper's preset has none
    movement: Any = None  # what format-1 runs have in its place
    spread: Any = ((1.0,), (1.0,))  # [no velocities | raw feed | smoothed feed, second]: scales the latent's noise
    coherence: Any = 0.0  # the share of the map VRNN's noise that all patches and seconds have in common
    hazard_offsets: Any = (0.0, 0.0, 0.0)  # added to the logits of a loss, a shot and a stoppage in generated frames
    final_endings: Any = None  # [knot, 3]: P(a possession that outlasts the rollout ends by each cause | ball's x)
    trajectory: Any = None  # the masked trajectory model
    trajectory_spread: Any = 1.0  # the factor on the deviations of its samples
    cvrnn_config: Any = None
    classifier_config: Any = None
    players_config: Any = None
    movement_config: Any = None
    trajectory_config: Any = None
    control: ControlParameters = DEFAULTS  # those that its training maps were drawn with

    @property
    def has_players(self) -> bool:
        """Whether it can generate players, and not only maps."""
        return self.players is not None or self.movement is not None

    def __repr__(self) -> str:
        configs = (getattr(self, f"{name}_config") for name in CONFIGS)
        return format_model(self, [getattr(self, name) for name in CONFIGS], *filter(None, configs))


def load(run: str | Path = "pretrained") -> Model:
    """Read a possession model.

    Args:
        run: The directory of a run, or "pretrained" for the shipped weights.

    Returns:
        All the run's networks, with the shipped trajectory model unless the run has its own.
    """
    model = assemble_model(load_possession_run(run))
    return dataclasses.replace(add_run(model, load_run_or_shipped(run)), control=model.control)


def load_possession_run(run: str | Path) -> "Run":
    """Return the cvrnn run in the directory `run`, or the one network that it holds."""
    from arm_jax.core.training import files
    from arm_jax.core.training.runs import load_run

    return load_run(run, next((name for name in CONFIGS if files.holds(Path(run), name)), "cvrnn"), WEIGHTS)


def load_parts(run: "Run") -> dict[str, "Run"]:
    """Return `run` and the runs that it depends on, by model name."""
    from arm_jax.core.training.runs import PRETRAINED, load_run

    runs = {run.recipe.model: run}
    for name in run.recipe.config.get("needs", ()):
        if not run.shipped and not (run.folder / name).is_dir():
            raise InputError(f"{run.folder} has lost its {name} folder; put it back, or train again with --overwrite")
        runs[name] = load_run(PRETRAINED if run.shipped else run.folder, name, WEIGHTS)
    return runs


def assemble_model(run: "Run") -> Model:
    """Return the networks of `run` and of the runs that it depends on."""
    return functools.reduce(add_run, reversed(load_parts(run).values()), Model())


def get_config(run: "Run") -> Any:
    """Return the settings of a run's network."""
    settings = {
        format_1.RENAMED_SETTINGS.get(name, name): tuple(value) if isinstance(value, list) else value
        for name, value in run.recipe.config["network"].items()
    }
    if run.recipe.model == "players" and "encoder" not in run.params:
        return format_2.Config(**settings)  # type: ignore[arg-type]
    return CONFIGS[run.recipe.model](**settings)


def add_run(model: Model, run: "Run") -> Model:
    """Return `model` with the network, the calibration and the parameters of pitch control of `run`."""
    calibration = {key: np.float32(value) for key, value in run.calibration.items() if key in _FITTED}
    name, control = run.recipe.model, ControlParameters(**run.recipe.config.get("control", {}))
    changes = {f"{name}_config": get_config(run), "control": control}
    return dataclasses.replace(model, **jax.device_put({name: run.params, **calibration}), **changes)


def validate_model(model: object, network: str | None = None) -> None:
    """Raise unless `model` is a possession model that holds `network`."""
    if not isinstance(model, Model):
        raise InputError(f"this needs a possession model, not a {type(model).__name__}; pass pcm_jax.load()")
    if network is not None and getattr(model, network) is None:
        raise InputError(f"this model has no {network} network; load a run of `train --model=cvrnn`")
