"""Check and time the product on the device that JAX finds, against the same work on the CPU. It needs no data."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import apart, show, timed, wanted

FRAMES = 2000
TOLERANCE = 0.01  # of the spread of the CPU's results, for 99 values in 100


def main(scratch: Path, only: tuple[str, ...] = ()) -> None:
    files = scratch / "device-cpu.npz", scratch / "device-own.npz"
    cpu = apart(sys.executable, "benchmarks.device:measure", files[0], only, False, JAX_PLATFORMS="cpu")
    own = apart(sys.executable, "benchmarks.device:measure", files[1], only, True)
    rows, (expected, found) = [], map(np.load, files)
    for name, seconds in own["seconds"].items():
        error = relative_error(found[name], expected[name])
        times = (f"{1e3 * each:.2f}" for each in (cpu["seconds"][name], seconds))
        rows.append([name, *times, f"{error:.0e}", "yes" if error < TOLERANCE else "NO"])
    show(f"Device: {own['device']}", ["", "CPU, ms", "Device, ms", "Error", "Agrees"], rows)
    if any(row[-1] == "NO" for row in rows):
        raise SystemExit("The device's results differ from the CPU's.")


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    """The error that 99 values in 100 stay under, beside their spread. Rounding may tip a rare random choice."""
    errors = np.where(np.isnan(found) & np.isnan(expected), 0, np.nan_to_num(abs(found - expected), nan=np.inf))
    return float(np.quantile(errors, 0.99, method="higher") / np.nanstd(expected))


def measure(path: str, only: list[str], as_accelerator: bool) -> dict[str, Any]:
    """Time each piece of work, and store its results. Without an accelerator, the CPU takes an accelerator's code."""
    import jax

    from arm_jax.core.cpu import use_every_core

    use_every_core()
    device = f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    if as_accelerator and jax.default_backend() == "cpu":
        device, jax.default_backend = "none found, so the CPU runs an accelerator's code", lambda: "gpu"
    results, seconds = {}, {}
    for name, call, steps in _works(only):
        results[name] = np.array(call(), np.float32)
        seconds[name] = timed(call, 0.5, 1)["seconds"] / steps
        print(name, file=sys.stderr)
    np.savez(path, **results)
    return {"device": device, "seconds": seconds}


def _works(only: list[str]) -> Iterator[tuple[str, Callable[[], Any], int]]:
    import jax

    import arm_jax
    import pcm_jax
    from benchmarks.cases import CASES, ROLLOUTS, bare_steps, first_frame
    from benchmarks.matches import home_attacking, long_match

    for name, case in CASES.items():
        if wanted(name, only):
            yield f"A training step of `{name}`", *bare_steps(*case())
    match, key = long_match(FRAMES), jax.random.key(0)
    action, value, possession = arm_jax.load(), arm_jax.load(model="value"), pcm_jax.load()
    frames = home_attacking(match)
    first_maps = np.repeat(pcm_jax.pitch_control(*frames)[:1], ROLLOUTS, 0)
    calls: dict[str, Callable[[], Any]] = {
        "`predict_match`": lambda: arm_jax.predict_match(action, match).filter(like="prob").select_dtypes(float),
        "`threat`": lambda: arm_jax.threat(value, *frames).shot_prob,
        "`option_values`": lambda: arm_jax.option_values(value, *frames).completion,
        "`pitch_control`": lambda: pcm_jax.pitch_control(*frames),
    }
    calls = {f"{name}, {FRAMES:,} frames": call for name, call in calls.items()}
    calls[f"`forecast`, {ROLLOUTS} futures"] = lambda: pcm_jax.forecast(possession, first_maps, key=key)
    start = first_frame()
    calls[f"`simulate`, {ROLLOUTS} futures"] = lambda: pcm_jax.simulate(possession, start, key).positions[:, :3]
    for name, call in calls.items():
        if wanted(name, only):
            yield name, lambda call=call: np.asarray(call()), 1
