"""Runs: the directories that training writes, and the weights that ship with the packages."""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Match
from arm_jax.core.reprs import shorten_repr
from arm_jax.core.training import devices, files
from arm_jax.core.training.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from arm_jax.core.training.split import Split
from arm_jax.core.training.task import Params, Schedule

PRETRAINED = "pretrained"
_WEIGHTS = "weights."


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Everything that determines a run's weights, given its examples."""

    model: str
    config: dict[str, Any]  # the network's, as JSON values; tuples come back as lists
    schedule: Schedule
    split: Split
    seed: int = 0
    scaling: dict[str, Any] = dataclasses.field(default_factory=dict)  # the inputs' scales, as JSON values

    def to_json(self) -> dict[str, Any]:
        fields = {**vars(self), "schedule": dataclasses.asdict(self.schedule), "split": self.split.to_json()}
        return json.loads(json.dumps(fields))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Recipe":
        return cls(**{**stored, "schedule": Schedule(**stored["schedule"]), "split": Split.from_json(stored["split"])})


@shorten_repr
@dataclasses.dataclass(frozen=True)
class Run:
    """A run's best weights and how they were made."""

    folder: Path
    recipe: Recipe
    params: Params
    finished: bool
    history: list[dict[str, float]]  # a row for each validation
    calibration: dict[str, Any]  # JSON values fitted on the validation split after training
    shipped: bool = False

    @property
    def label(self) -> str:
        """The name of these weights in a command's output."""
        return "the shipped weights" if self.shipped else f"{self.folder}{'' if self.finished else ' (unfinished)'}"


def load_run(run: str | Path, model: str, shipped: Path) -> Run:
    """Read a run. No code is executed from it.

    Args:
        run: A run's folder, or "pretrained". If `model` is one of its auxiliary models, that sub-run is read.
        model: The name of the model that the run must hold.
        shipped: The folder of the shipped weights, which holds a run for each model.

    Returns:
        The weights with the lowest validation loss so far, and how they were made.
    """
    folder = shipped / model if str(run) == PRETRAINED else Path(run)
    if files.checkpoint_paths(folder / model) and not files.holds(folder, model):
        folder = folder / model
    if (checkpoint := read_checkpoint(folder)) is None:
        raise InputError(f"{run} holds no trained weights; train it first, or pass --run={PRETRAINED}")
    _validate_model(checkpoint, folder, model)
    return dataclasses.replace(run_from(checkpoint), shipped=str(run) == PRETRAINED)


def run_from(checkpoint: Checkpoint) -> Run:
    """Return the run stored in `checkpoint`."""
    from flax.traverse_util import unflatten_dict

    weights = {name: array for name, array in checkpoint.arrays.items() if name.startswith(_WEIGHTS)}
    params = unflatten_dict({name.removeprefix(_WEIGHTS): array for name, array in weights.items()}, sep=".")
    record = checkpoint.record
    recipe = Recipe.from_json(record["recipe"])
    return Run(checkpoint.path.parents[1], recipe, params, record["finished"], record["history"], record["calibration"])


def save_run(run: Run, progress: dict[str, Any] | None = None, state: dict[str, np.ndarray] | None = None) -> None:
    """Add a checkpoint to the run's folder.

    Args:
        run: The weights and how they were made.
        progress: JSON values that the loop needs to resume.
        state: Named arrays that the loop needs to resume.
    """
    from flax.traverse_util import flatten_dict

    if devices.is_first_host():
        record = {"recipe": run.recipe.to_json(), "finished": run.finished, "history": run.history}
        record |= {"calibration": json.loads(json.dumps(run.calibration)), "progress": progress}
        weights = {_WEIGHTS + name: np.asarray(array) for name, array in flatten_dict(run.params, sep=".").items()}
        write_checkpoint(run.folder, record, weights | (state or {}))


def copy_run(run: Run, directory: Path) -> Run:
    """Store the finished `run` in `directory`, unless that holds a run of its model already, and return that run."""
    if not run.finished:
        raise InputError(f"{run.folder} is unfinished; run its training command again")
    if not files.holds(directory, run.recipe.model):
        save_run(dataclasses.replace(run, folder=directory))
        devices.wait_for_all_hosts("copy")
    return load_run(directory, run.recipe.model, directory)


def ship_run(run: str | Path, model: str, shipped: Path) -> None:
    """Make a finished run the shipped weights of a model.

    Args:
        run: The run's folder.
        model: The name of the model to take from it.
        shipped: The folder of the shipped weights.
    """
    loaded = load_run(run, model, shipped)
    if not loaded.finished:
        raise InputError(f"{run} is unfinished; run its training command again")
    files.validate_run_directory(shipped / model)
    files.delete_runs([shipped / model])
    save_run(dataclasses.replace(loaded, folder=shipped / model))


def compute_trial_digest(matches: Sequence[Match], split: Split, *settings: object) -> str:
    """Return a digest of the split, the labels and `settings`, which names a run that `eval` trains."""
    digest = hashlib.sha256(repr((split.to_json(), settings)).encode())
    for match in matches:
        digest.update(b"".join(np.asarray(column).tobytes() for column in match.spells._asdict().values()))
    return digest.hexdigest()[:8]


@contextlib.contextmanager
def claim_run(
    folder: str | Path, model: str, overwrite: bool = False, reuse: bool = False, parts: Sequence[str] = ()
) -> Iterator[None]:
    """Lock a run's directory for one command, after validating that training would modify no foreign file.

    Args:
        folder: The run's folder, which is created if need be.
        model: The name of the model to be trained there.
        overwrite: Replace the run that is there. It waits in `replaced/` until the new one has finished, and comes
            back if that fails before saving anything.
        reuse: Accept a finished run, which `train` then returns as it is.
        parts: The subdirectories in which the command will train auxiliary models.
    """
    folder = Path(folder)
    with contextlib.ExitStack() as stack:
        if devices.is_first_host():
            for run in (folder, *files.find_sub_runs(folder, model, parts)):
                files.validate_run_directory(run)
            stack.enter_context(files.lock_run(folder))
            stack.enter_context(files.replace_run(folder, model, parts, overwrite))
        devices.wait_for_all_hosts("claim")
        if (checkpoint := read_checkpoint(folder)) is not None:
            _validate_model(checkpoint, folder, model)
            if checkpoint.record["finished"] and not reuse:
                raise InputError(f"{folder} holds a finished run; pass --overwrite to replace it, or another --run")
        yield


def _validate_model(checkpoint: Checkpoint, folder: Path, model: str) -> None:
    if (stored_model := checkpoint.record["recipe"]["model"]) != model:
        raise InputError(f"{folder} holds a {stored_model} run; pass --model={stored_model}, or another --run")
