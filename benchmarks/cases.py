"""Each default network with its schedule and real examples, and its training steps without the loop around them."""

import jax
import numpy as np

import arm_jax
import pcm_jax
from arm_jax.core.training.examples import Examples
from arm_jax.core.training.step import STEPS_PER_DISPATCH, Stepper
from arm_jax.core.training.task import Schedule, Task
from arm_jax.data.examples import build_receiver_examples
from arm_jax.model import config
from arm_jax.training import tasks
from arm_jax.training.batches import build_action_examples
from arm_jax.value import training as value
from arm_jax.value.data.examples import build_examples as build_value_examples
from arm_jax.value.data.receivers import label_receivers
from benchmarks.matches import hawkeye_minute, home_attacking
from benchmarks.measure import Work
from pcm_jax.control.parameters import DEFAULTS
from pcm_jax.data.sequences import OpenPlay
from pcm_jax.model.configs import PlayerConfig
from pcm_jax.training import tasks as pcm_tasks
from pcm_jax.training.examples import build_labelled_windows
from pcm_jax.training.player_task import build_player_task
from pcm_jax.trajectory import config as trajectory
from pcm_jax.trajectory.examples import build_examples as build_trajectory_examples
from pcm_jax.trajectory.training import build_task as build_trajectory_task

ROLLOUTS, SIMULATED_S = 64, 15
# The network that the hand-written PyTorch port implements: one attention block and a GRU.
PORTED_CONFIG = config.Config(
    "attention", width=32, layers=1, members=3, recurrent=True, motion_features=False, set_pieces=False, dropout=0.0
)


def sample() -> arm_jax.Match:
    return arm_jax.open_matches(["sample"])[0]


def action_case(settings: config.Config = config.PRESETS["arm", "default"][0]) -> tuple[Task, Schedule, Examples]:
    match, schedule = sample(), config.PRESETS["arm", "default"][1]
    rows = build_action_examples(match, np.ones(len(match.spells), bool), settings)
    return tasks.build_action_task(settings), schedule, Examples([(match.id, rows)])


def receiver_case(
    settings: config.Config = config.PRESETS["receiver", "default"][0],
) -> tuple[Task, Schedule, Examples]:
    match, schedule = sample(), config.PRESETS["receiver", "default"][1]
    rows = build_receiver_examples(match, np.ones(len(match.spells), bool), settings)
    return tasks.build_receiver_task(settings), schedule, Examples([(match.id, rows)])


def value_case() -> tuple[Task, Schedule, Examples]:
    match, model = sample(), arm_jax.load(model="value")
    rows = build_value_examples(model.prior, match, np.ones(len(match.spells), bool), label_receivers(match))
    return value.build_task(model.config, model.prior), value.SCHEDULE, Examples([(match.id, rows)])


def cvrnn_case() -> tuple[Task, Schedule, Examples]:
    match = sample()
    maps = np.asarray(pcm_jax.pitch_control(*(array[:3000:10] for array in home_attacking(match))), np.float32)
    maps = maps[np.isfinite(maps).all((1, 2))]
    windows = np.stack([maps[start : start + 6] for start in range(len(maps) - 5)])
    labels, windows = np.asarray(pcm_jax.rule_labels(windows), np.int8), windows.astype(np.float16)
    rows = Examples([(match.id, {"maps": windows, "labels": labels, "guide": windows[:, 1:]})])
    return pcm_tasks.build_cvrnn_task(pcm_tasks.CVRNNS["default"]), pcm_tasks.SCHEDULES["cvrnn"], rows


def players_case() -> tuple[Task, Schedule, Examples]:
    match = sample()
    rows = Examples([(match.id, build_labelled_windows(OpenPlay(match), np.arange(len(match.time_s)) < 8000, 1.0))])
    return build_player_task(PlayerConfig(), DEFAULTS), pcm_tasks.SCHEDULES["players"], rows


def shipped_action_case() -> tuple[Task, Schedule, Examples]:
    return action_case(arm_jax.load().config)


def trajectory_case() -> tuple[Task, Schedule, Examples]:
    match = sample()
    rows = Examples([(match.id, build_trajectory_examples(match, augment=False))])
    return build_trajectory_task(trajectory.TrajectoryConfig()), trajectory.SCHEDULE, rows


def first_frame() -> pcm_jax.Frame:
    """A real frame with all 22 players, for the futures to start from."""
    frames = home_attacking(hawkeye_minute())
    index = np.flatnonzero(np.isfinite(frames[2]).all(-1))[500]
    present = np.isfinite(frames[0][index, :, 0])
    positions, velocities, ball, attacking, goalkeeper = (array[index] for array in frames)
    return pcm_jax.Frame(positions[present], velocities[present], ball, attacking[present], goalkeeper[present])


CASES = {
    "action": action_case,
    "geometric": shipped_action_case,
    "receiver": receiver_case,
    "value": value_case,
    "cvrnn": cvrnn_case,
    "players": players_case,
    "trajectory": trajectory_case,
}


def bare_steps(task: Task, schedule: Schedule, examples: Examples) -> Work:
    """One dispatch of steps, on batches that are already on the devices. It returns their losses."""
    size = schedule.batch_size
    rows = examples.take(np.arange(STEPS_PER_DISPATCH * size) % len(examples))
    with jax.default_device(jax.devices("cpu")[0]):  # so that every device starts from the same weights
        key = jax.random.key(0)
        params = jax.jit(task.init)(key, {name: array[0] for name, array in rows.items()})
    stepper = Stepper(task, schedule, jax.device_get(params))
    state = stepper.replicate(stepper.init_state(key, 10**6))
    batches = stepper.stack_batches(rows, np.arange(size * STEPS_PER_DISPATCH).reshape(-1, size), size)

    def steps() -> np.ndarray:
        nonlocal state
        state, scores = stepper.update(state, batches)
        if np.asarray(scores.is_non_finite).any():
            raise FloatingPointError("a step's loss or gradient is not finite")
        return np.asarray(scores.means["loss"])

    return Work(steps, STEPS_PER_DISPATCH)
