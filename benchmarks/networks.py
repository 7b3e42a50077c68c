"""Training steps and sampled futures, in turn with the same networks in PyTorch."""

import statistics
import sys
from pathlib import Path

from benchmarks.measure import Work, apart, in_turns, show, wanted

ROWS = (  # the name, the model, the work, the function that exports it, and its port in `peers/`
    ("Action model, training step", "action", "train_step", ["export_action"], "action"),
    ("Geometric network, training step", "geometric", "train_step", ["export_translated", "geometric"], "translated"),
    ("Receiver model, training step", "receiver", "train_step", ["export_receiver"], "action"),
    ("Value model, training step", "value", "train_step", ["export_translated", "value"], "translated"),
    ("Map VRNN, training step", "cvrnn", "train_step", ["export_cvrnn"], "cvrnn"),
    ("Map VRNN, 64 futures of 5 s", "cvrnn", "futures", ["export_cvrnn"], "cvrnn"),
    ("Player VRNN, training step", "players", "train_step", ["export_translated", "players"], "translated"),
    ("Player VRNN, 64 futures of 15 s", "players", "simulation", ["export_simulation"], "translated"),
    ("Trajectory model, training step", "trajectory", "train_step", ["export_translated", "trajectory"], "translated"),
)


def main(peers: str, scratch: Path, only: tuple[str, ...] = (), compiled: bool = True) -> None:
    rows = []
    for name, model, work, (export, *arguments), port in ROWS:
        if not wanted(name, only):
            continue
        if not (case := scratch / f"{'-'.join([export, *arguments])}.npz").exists():
            apart(sys.executable, f"benchmarks.ports:{export}", case, *arguments)
        peer = peers, f"benchmarks.peers.{port}:{work}", case
        sides = {"ours": (sys.executable, f"benchmarks.networks:{work}", model)}
        sides["eager"] = *peer, False
        if compiled:
            sides["compiled"] = *peer, True
        ours, *theirs = in_turns(sides).values()
        leads = ours.lead_over(min(theirs, key=lambda side: side.median_s))
        cells = (f"{1e3 * side.median_s:.1f} ({side.peak_mb:,.0f} MB)" for side in (ours, *theirs))
        rows.append(
            [
                name,
                *cells,
                *[""] * (not compiled),
                f"{statistics.median(leads):.2f}x ({leads[0]:.1f} to {leads[-1]:.1f})",
            ]
        )
        print(*rows[-1], file=sys.stderr)
    show("Networks, on `sample`", ["ms (peak memory)", "Ours", "PyTorch, eager", "PyTorch, compiled", "Our lead"], rows)


def train_step(model: str) -> Work:
    from arm_jax.core.cpu import use_every_core
    from benchmarks.cases import CASES, bare_steps

    use_every_core()
    return bare_steps(*CASES[model]())


def futures(_: str) -> Work:
    import jax
    import numpy as np

    import pcm_jax
    from benchmarks.cases import CASES, ROLLOUTS

    model, key = pcm_jax.load(), jax.random.key(0)
    first_map = CASES["cvrnn"]()[2].take(np.zeros(ROLLOUTS, int))["maps"][:, 0].astype(np.float32)
    return Work(lambda: pcm_jax.forecast(model, first_map, key=key).block_until_ready())


def simulation(_: str) -> Work:
    import jax

    import pcm_jax
    from benchmarks.cases import ROLLOUTS, SIMULATED_S, first_frame

    model, frame, key = pcm_jax.load(), first_frame(), jax.random.key(0)
    return Work(lambda: jax.block_until_ready(pcm_jax.simulate(model, frame, key, SIMULATED_S, ROLLOUTS)))
