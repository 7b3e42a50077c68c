"""Pitch control beside its peers, and its gradients beside a map, on the frames of the Bundesliga clips.

The sides take turns on one pinned core, and are compared in CPU time.
"""

import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import Work, apart, in_turns, peak_mb, show, timed, wanted

INPUTS = ("positions", "velocities", "ball", "attacking", "goalkeeper")
OURS, TORCH = "`pcm_jax.pitch_control`", "The same method under `torch.compile`"
IN_JIT = "The same, inside your own `jit`"
PEERS = {
    "floodlight's Voronoi": "voronoi",
    "silly-kicks' Spearman model": "silly_kicks",
    "databallpy's Gaussian model": "gaussian",
    "Spearman's model as a plain Euler loop in NumPy": "euler",
}
VARIANTS = {
    "A map": "map",
    "A map with sigma 0.6 s, rate 6/s and goalkeeper factor 2.5": "wider",
    "A map with sigma 0.3 s and rate 3/s": "sharper",
    "A map with traced parameters": "traced",
    "Value and gradient in the positions": "positions",
    "Value and gradient in all parameters": "parameters",
    "`player_control`": "players",
}
VARIANT_FRAMES, MATCH_FRAMES = 256, 140_000
MAX_ERROR = 0.002


def main(shared: Path, peers: str, scratch: Path, only: Sequence[str] = ()) -> None:
    frames = scratch / "frames.npz"
    np.savez(frames, **_real_frames(shared))
    _beside_peers(shared, peers, frames, only)
    if wanted("variants", only):
        _compare_variants(frames)


def _compare_variants(frames: Path) -> None:
    turns = in_turns(
        {name: (sys.executable, "benchmarks.control:variant", frames, kind) for name, kind in VARIANTS.items()},
        5,
        one_core=True,
    )
    rows = [
        [name, f"{1 / each.median_s:,.0f}", f"{statistics.median(turns['A map'].lead_over(each)):.2f}"]
        for name, each in turns.items()
    ]
    show(f"Under `jit`, on {VARIANT_FRAMES} frames", ["", "Frames/s", "Cost in maps"], rows)
    whole = apart(sys.executable, "benchmarks.control:whole_match", frames)
    print(
        f"\nTiled to {MATCH_FRAMES:,} frames: {MATCH_FRAMES / whole['seconds']:,.0f} frames/s, and "
        f"{whole['added_mb']:,.0f} MB more memory for {MATCH_FRAMES * 1600 * 4 / 2**20:,.0f} MB of maps."
    )


def _beside_peers(shared: Path, peers: str, frames: Path, only: Sequence[str]) -> None:
    import pcm_jax

    reference, checked = frames.with_name("reference.npz"), frames.with_name("torch-maps.npy")
    inputs, exact = _reference(shared)
    np.savez(reference, **inputs)
    sides: dict[str, tuple[Any, ...]] = {
        OURS: (sys.executable, "benchmarks.control:product", frames, 0),
        "The same, one frame at a time": (sys.executable, "benchmarks.control:product", frames, 1),
        IN_JIT: (sys.executable, "benchmarks.control:variant", frames, "map"),
        TORCH: (peers, "benchmarks.peers.control:compiled_torch", frames, reference, checked),
    }
    sides |= {
        name: (peers, f"benchmarks.peers.control:{function}", frames)
        for name, function in PEERS.items()
        if wanted(name, only)
    }
    turns = in_turns(sides, 9, one_core=True)
    maps = {OURS: pcm_jax.pitch_control(**inputs), TORCH: np.load(checked)[: len(exact)].reshape(exact.shape)}
    errors = {name: float(abs(each - exact).max()) for name, each in maps.items()}
    if not all(error < MAX_ERROR for error in errors.values()):
        raise RuntimeError(f"the maps are not those of the equation: {errors}")
    rows = [
        [
            name,
            f"{1 / each.median_s:,.0f}",
            f"{statistics.median(turns[OURS].lead_over(each)):,.1f}x" if name in (TORCH, *PEERS) else "",
            f"{errors[name]:.4f}" if name in errors else "",
            f"{each.peak_mb:,.0f}",
        ]
        for name, each in turns.items()
    ]
    title = f"Pitch control, 50x32, on {len(np.load(frames)['ball']):,} real frames"
    show(title, ["", "Frames/s", "Our lead", "Worst error", "Peak MB"], rows)
    for name in (OURS, IN_JIT):
        leads = turns[name].lead_over(turns[TORCH])
        print(f"{name}: {statistics.median(leads):.2f}x PyTorch's speed ({leads[0]:.2f} to {leads[-1]:.2f})")


def _tiled(path: str, count: int) -> list[Any]:
    import jax

    stored = np.load(path)
    rows = np.arange(count or len(stored["ball"])) % len(stored["ball"])
    return jax.block_until_ready(jax.device_put([stored[name][rows] for name in INPUTS]))


def product(path: str, count: int) -> Work:
    import pcm_jax

    frames = _tiled(path, count)
    return Work(lambda: pcm_jax.pitch_control(*frames).block_until_ready(), len(frames[0]))


def whole_match(path: str) -> dict[str, float]:
    work, before_mb = product(path, MATCH_FRAMES), peak_mb()
    result = timed(work.call, at_least=1)
    return result | {"added_mb": result["peak_mb"] - before_mb}


def variant(path: str, kind: str) -> Work:
    """The gradients are those of the maps' value, which is what a user would follow."""
    import jax

    from pcm_jax import ControlParameters, load_epv, map_value, pitch_control, player_control

    positions, *rest = _tiled(path, VARIANT_FRAMES)
    epv = load_epv()

    def maps(parameters: ControlParameters) -> Any:
        return lambda positions, _, rest: pitch_control(positions, *rest, parameters=parameters)

    def value(positions: jax.Array, parameters: ControlParameters, rest: list[jax.Array]) -> Any:
        return map_value(pitch_control(positions, *rest, parameters=parameters), epv).sum()

    usual = ControlParameters()
    functions = {
        "map": maps(usual),
        "wider": maps(ControlParameters(arrival_sigma_s=0.6, control_rate_hz=6.0, goalkeeper_factor=2.5)),
        "sharper": maps(ControlParameters(arrival_sigma_s=0.3, control_rate_hz=3.0)),
        "traced": lambda positions, given, rest: pitch_control(positions, *rest, parameters=given),
        "positions": jax.value_and_grad(lambda positions, _, rest: value(positions, usual, rest)),
        "parameters": jax.value_and_grad(value, 1),
        "players": lambda positions, _, rest: player_control(positions, *rest),
    }
    compiled = jax.jit(functions[kind])
    return Work(lambda: jax.block_until_ready(compiled(positions, usual, rest)), VARIANT_FRAMES)


def _real_frames(shared: Path) -> dict[str, np.ndarray]:
    """Every frame that shows 22 players and the ball, with the home side first and attacking +x."""
    from arm_jax.core.match import open_matches

    found = []
    for match in open_matches([str(shared / "bundesliga-clips")]):
        present = np.isfinite(match.positions[..., 0])
        for frame in np.flatnonzero((present.sum(1) == 22) & np.isfinite(match.ball[:, 0])):
            players = sorted(np.flatnonzero(present[frame]), key=lambda p: not match.players.is_home[p])
            sign = match.attack_sign(frame, np.True_)
            moving = (match.positions[frame, players], match.velocities[frame, players], match.ball[frame])
            found.append(
                (*(sign * a for a in moving), match.players.is_home[players], match.goalkeeper[frame, players])
            )
    return dict(zip(INPUTS, map(np.array, zip(*found, strict=True)), strict=True))


def _reference(shared: Path) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The frames whose exact maps are known, with the attackers first, and those maps."""
    stored = np.load(shared / "reference" / "pitch-control.npz")
    order = np.arange(len(stored["ball"]))[:, None], np.argsort(~stored["attacking"], kind="stable")
    return {name: stored[name] if name == "ball" else stored[name][order] for name in INPUTS}, stored["exact"]
