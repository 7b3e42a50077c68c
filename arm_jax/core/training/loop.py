"""The one training loop. It is independent of the model."""

import contextlib
import dataclasses
import itertools
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from arm_jax.core.chunks import select_rows, select_spaced_indices
from arm_jax.core.console import print_message, progress_bar
from arm_jax.core.errors import InputError
from arm_jax.core.training import devices, files, logs
from arm_jax.core.training.checkpoint import Checkpoint, read_checkpoint
from arm_jax.core.training.examples import Examples
from arm_jax.core.training.resuming import make_resume_error, validate_resumable
from arm_jax.core.training.runs import Recipe, Run, run_from, save_run
from arm_jax.core.training.step import STEPS_PER_DISPATCH, Batch, StepMetrics, Stepper, serialize_state
from arm_jax.core.training.task import Params, Task

SAVE_EVERY_S = 30.0


def train(
    folder: str | Path,
    recipe: Recipe,
    task: Task,
    training: Examples,
    validation: Examples,
    start_from: Params | None = None,
    calibrate: Callable[[Params], dict[str, Any]] | None = None,
    *,
    tensorboard: str | Path | None = None,
    on_metrics: Callable[[dict[str, float]], None] | None = None,
) -> Run:
    """Train a network, inside `claim_run`. An interrupted run resumes, and a finished one is returned as it is.

    Args:
        folder: Where the run is kept.
        recipe: The model's name, config, schedule, split and seed.
        task: The network's `init` and `loss`.
        training: The examples to learn from.
        validation: The examples that choose which weights are kept.
        start_from: Weights to fine-tune.
        calibrate: Is given the best weights. The JSON values that it returns are stored with them.
        tensorboard: A folder for TensorBoard, in which each validation's scores go under the model's name.
        on_metrics: Is given each validation's row of `metrics.jsonl` as it is made, on the first host alone.

    Returns:
        The finished run, with the weights that had the lowest validation loss.
    """
    folder, tensorboard = Path(folder), None if tensorboard is None else Path(tensorboard)
    for name, examples in (("training", training), ("validation", validation)):
        if not len(examples):
            raise InputError(f"too little data: the {recipe.model} model has no {name} examples; pass more --data")
    files.validate_run_directory(folder)
    checkpoint = read_checkpoint(folder)
    devices.wait_for_all_hosts("read")
    has_new_settings = checkpoint is not None and validate_resumable(checkpoint, recipe, len(training))
    if checkpoint is not None and checkpoint.record["finished"]:
        return run_from(checkpoint)

    def log_row(row: logs.Row) -> None:
        if tensorboard is not None:
            logs.send_to_tensorboard(row, Path(tensorboard, recipe.model))
        if on_metrics is not None:
            on_metrics(dict(row))

    loop = _Loop(folder, recipe, task, training, validation, start_from)
    print_message(f"{recipe.model}: {len(training):,} training and {len(validation):,} validation examples")
    if checkpoint is not None:
        loop.resume(checkpoint, has_new_settings)
        print_message(f"Resuming {folder} at step {loop.step:,} of {loop.step_count:,}")
    loop.fit(log_row)
    run = dataclasses.replace(
        loop.make_run(), finished=True, calibration=calibrate(loop.best_params) if calibrate else {}
    )
    if devices.is_first_host():
        logs.write_rows(run.history, folder)
        logs.draw_curves(run.history, recipe.model, folder)
    save_run(run)
    devices.wait_for_all_hosts("saved")
    best = min(run.history, key=lambda row: row["validation_loss"])
    print_message(
        f"Kept step {best['step']:,} of {loop.step_count:,} (validation loss {best['validation_loss']:.4f}) in {folder}"
    )
    return run


class _Loop:
    """A run in progress. Batches and random keys are functions of the seed and the step, so resuming is exact."""

    def __init__(
        self,
        directory: Path,
        recipe: Recipe,
        task: Task,
        training: Examples,
        validation: Examples,
        initial_params: Params | None,
    ) -> None:
        self.directory, self.recipe, self.training, self.validation = directory, recipe, training, validation
        schedule = recipe.schedule
        self.batch_size = min(schedule.batch_size, len(training))
        self.steps_per_epoch = len(training) // self.batch_size
        uncapped_count = schedule.epochs * self.steps_per_epoch
        self.step_count = count = min(uncapped_count, schedule.max_steps or uncapped_count)
        validation_count = min(schedule.validations, schedule.epochs if count == uncapped_count else count)
        self.validation_steps = {-(-count * index // validation_count) for index in range(1, validation_count + 1)}

        init_key, step_key = jax.random.split(jax.random.key(recipe.seed))
        if initial_params is None:
            initial_params = jax.jit(task.init)(init_key, select_rows(training.take(np.zeros(1, int)), 0))
        else:  # so that fine-tuning never ends with a higher validation loss than it began with
            self.validation_steps.add(0)
        self.best_params: Params = jax.device_get(initial_params)
        self.stepper = Stepper(task, schedule, self.best_params)
        self.state = self.stepper.replicate(self.stepper.init_state(step_key, self.step_count))
        self.step = 0
        self.history: list[logs.Row] = []
        self.totals: dict[str, float] = {}  # of the training metrics since the last validation
        self._permutation = -1, np.zeros(0, int)  # an epoch, and the order of its examples
        self._device_examples = {
            examples: self.stepper.replicate(examples.take(np.arange(len(examples))))
            for examples in (training, validation)
            if devices.fits_on_accelerator(examples.byte_count)
        }

    def resume(self, checkpoint: Checkpoint, has_new_settings: bool) -> None:
        run = run_from(checkpoint)
        if jax.tree.map(np.shape, run.params) != jax.tree.map(np.shape, self.best_params):
            raise make_resume_error(checkpoint, "the network's parameters have other shapes", has_new_settings)
        state = self.stepper.deserialize_state(unflatten_dict(checkpoint.arrays, sep=".")["state"])
        self.state, self.step = self.stepper.replicate(state), int(state.step)
        if has_new_settings:
            print_message(
                f"{self.directory} resumes with settings that its release lacked, so its validation history restarts"
            )
            self.validation_steps.add(self.step)
        else:
            self.best_params, self.history = run.params, run.history
            self.totals = checkpoint.record["progress"]["totals"]

    def make_run(self) -> Run:
        return Run(self.directory, self.recipe, self.best_params, False, self.history, {})

    def fit(self, log_row: Callable[[logs.Row], None]) -> None:
        if self.step in self.validation_steps - {row["step"] for row in self.history}:
            self._validate(log_row)
        saved_at = time.monotonic()
        with _defer_signals() as stop_event, progress_bar() as bar:
            bar_task = bar.add_task(self.recipe.model, total=self.step_count, completed=self.step)
            for _ in self._run_dispatches():
                if self.step in self.validation_steps:
                    loss = self._validate(log_row)
                    bar.update(bar_task, description=f"{self.recipe.model}, validation loss {loss:.4f}")
                bar.update(bar_task, completed=self.step)
                is_stopping = stop_event.is_set()
                if is_stopping or time.monotonic() - saved_at >= SAVE_EVERY_S or self.step == self.step_count:
                    self._save()
                    saved_at = time.monotonic()
                if is_stopping:
                    raise KeyboardInterrupt(
                        f"Saved {self.directory} at step {self.step:,} of {self.step_count:,}. "
                        "Run the same command, without --overwrite, to resume."
                    )

    def _run_dispatches(self) -> Iterator[None]:
        """Take the remaining steps, yielding after each dispatch. The next one is prefetched while the devices work."""
        boundaries = sorted(step for step in self.validation_steps if step > self.step)
        dispatch_indices = (
            [self._get_batch_indices(step) for step in steps]
            for start, stop in itertools.pairwise([self.step, *boundaries])
            for steps in itertools.batched(range(start, stop), STEPS_PER_DISPATCH)
        )
        dispatches = ((indices, self._load_batches(self.training, indices)) for indices in dispatch_indices)
        prefetched = next(dispatches, None)
        while prefetched is not None:
            batch_indices, batches = prefetched
            self.state, metrics = self.stepper.update(self.state, batches)
            prefetched = next(dispatches, None)
            for _, means in self._iterate_metrics(metrics, self.training, batch_indices):
                for name, value in means.items():
                    self.totals[name] = self.totals.get(name, 0.0) + value
                self.step += 1
            yield

    def _load_batches(self, examples: Examples, batch_indices: Sequence[np.ndarray]) -> Batch:
        if (arrays := self._device_examples.get(examples)) is None:
            arrays = examples.take(indices := np.concatenate(batch_indices))
            batch_indices = np.split(np.arange(len(indices)), np.cumsum(list(map(len, batch_indices)))[:-1])
        return self.stepper.stack_batches(arrays, batch_indices, self.batch_size)

    def _get_batch_indices(self, step: int) -> np.ndarray:
        epoch, batch = divmod(step, self.steps_per_epoch)
        if self._permutation[0] != epoch:
            self._permutation = epoch, np.random.default_rng([self.recipe.seed, epoch]).permutation(len(self.training))
        return self._permutation[1][batch * self.batch_size : (batch + 1) * self.batch_size]

    def _iterate_metrics(
        self, metrics: StepMetrics, examples: Examples, batch_indices: Sequence[np.ndarray]
    ) -> Iterator[tuple[int, dict[str, float]]]:
        """Yield each batch's size and mean metrics. At a non-finite loss, save the run and raise an `InputError`."""
        means, is_non_finite = jax.device_get(metrics)
        for batch, indices in enumerate(batch_indices):
            if is_non_finite[batch].any():
                self._save()
                matches = ", ".join(examples.matches_of(indices[is_non_finite[batch, : len(indices)]]))
                raise InputError(
                    f"the loss is not finite at step {self.step + 1:,}, in match {matches}; {self.directory} keeps the "
                    "last good weights. Check the match with `arm-jax inspect`, or train again with a lower "
                    "--learning-rate"
                )
            yield len(indices), {name: float(values[batch]) for name, values in means.items()}

    def _validate(self, log_row: Callable[[logs.Row], None]) -> float:
        indices = select_spaced_indices(len(self.validation), self.recipe.schedule.max_validation_examples)
        elapsed_steps = self.step - (self.history[-1]["step"] if self.history else 0)
        row = {"step": self.step, "epoch": self.step / self.steps_per_epoch}
        row |= {f"train_{name}": total / elapsed_steps for name, total in self.totals.items()}
        batches = np.split(indices, range(self.batch_size, len(indices), self.batch_size))
        for batch_indices in itertools.batched(batches, STEPS_PER_DISPATCH):
            metrics = self.stepper.evaluate(self.state, self._load_batches(self.validation, batch_indices))
            for count, means in self._iterate_metrics(metrics, self.validation, batch_indices):
                for name, value in means.items():
                    row[f"validation_{name}"] = row.get(f"validation_{name}", 0.0) + value * count / len(indices)
        if all(row["validation_loss"] < earlier["validation_loss"] for earlier in self.history):
            self.best_params = jax.tree.map(np.array, self.state.average)
        self.history.append(row)
        self.totals = {}
        if devices.is_first_host():
            if not files.checkpoint_paths(self.directory):  # logs are recognised by a checkpoint beside them
                self._save()
            logs.write_rows(self.history, self.directory)
            log_row(row)
        return row["validation_loss"]

    def _save(self) -> None:
        state = jax.tree.map(np.array, serialize_state(self.state))
        if not self.history:  # nothing has been validated, so the latest weights are the best available
            self.best_params = state["average"]
        progress = {"totals": self.totals, "examples": len(self.training)}
        save_run(self.make_run(), progress, flatten_dict({"state": state}, sep="."))


@contextlib.contextmanager
def _defer_signals() -> Iterator[threading.Event]:
    """Turn SIGINT and SIGTERM into an event that the loop polls between dispatches."""
    stop_event = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous_handlers = {number: signal.signal(number, lambda *_: stop_event.set()) for number in signals}
    try:
        yield stop_event
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
