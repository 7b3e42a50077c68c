"""A trained trajectory model, and reading one from a run."""

from __future__ import annotations

import dataclasses
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from arm_jax.core.errors import InputError
from arm_jax.core.reprs import format_model
from pcm_jax.trajectory.config import MODEL_NAME, TrajectoryConfig

if TYPE_CHECKING:
    from arm_jax.core.training.runs import Run

WEIGHTS = Path(__file__).parents[1] / "weights"


@functools.partial(jax.tree_util.register_dataclass, data_fields=["params", "spread"], meta_fields=["config"])
@dataclasses.dataclass(frozen=True)
class TrajectoryModel:
    """The masked trajectory model's weights and settings, as a pytree."""

    config: TrajectoryConfig
    params: Any
    spread: Any = 1.0  # the factor on the samples' deviations, fitted on the validation matches

    def __repr__(self) -> str:
        return format_model(self, self.params, self.config)


def load_trajectory_model(run: str | Path = "pretrained") -> TrajectoryModel:
    """Read a masked trajectory model.

    Args:
        run: The directory that `train --model=trajectory` wrote, or "pretrained" for the shipped weights.

    Returns:
        What `impute_trajectories`, `impute_match` and `build_ghost_table` take as `model`.
    """
    from arm_jax.core.training.runs import load_run

    return build_model(load_run(run, MODEL_NAME, WEIGHTS))


@functools.cache
def load_shipped_model() -> TrajectoryModel:
    """Return the shipped model, which is read once."""
    with jax.ensure_compile_time_eval():
        return load_trajectory_model()


def read_config(run: Run) -> TrajectoryConfig:
    """Return the settings of the network of `run`."""
    return TrajectoryConfig(**run.recipe.config["network"])


def build_model(run: Run) -> TrajectoryModel:
    """Return the model that `run` holds."""
    return TrajectoryModel(
        read_config(run), *jax.device_put((run.params, np.float32(run.calibration.get("trajectory_spread", 1))))
    )


def load_run_or_shipped(run: str | Path) -> Run:
    """Return the trajectory run in the directory `run` or in its `trajectory` subdirectory, or else the shipped one."""
    from arm_jax.core.training import files
    from arm_jax.core.training.runs import PRETRAINED, load_run

    has_own = files.holds(Path(run), MODEL_NAME) or files.checkpoint_paths(Path(run, MODEL_NAME))
    return load_run(run if has_own else PRETRAINED, MODEL_NAME, WEIGHTS)


def get_trajectory_model(model: Any) -> TrajectoryModel:
    """Return `model` itself, or the trajectory network inside a `pcm_jax.Model`."""
    if isinstance(model, TrajectoryModel):
        return model
    if getattr(model, MODEL_NAME, None) is not None:
        return TrajectoryModel(model.trajectory_config, model.trajectory, model.trajectory_spread)
    cause = "holds no trajectory network" if hasattr(model, MODEL_NAME) else f"is a {type(model).__name__}"
    raise InputError(f"model {cause}; pass pcm_jax.load(), or pcm_jax.load_trajectory_model(run)")
