"""Running what `benchmarks/translation.py` wrote, checked against the product's result."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from benchmarks.measure import Work
from benchmarks.peers import operations
from benchmarks.peers.torch_step import DEVICE, Tensors, load_case, training


def translated(weights: Tensors, given: Tensors, compiled: bool) -> Callable[[], list[Tensor]]:
    """The function of a case, on its own weights and inputs."""
    names: dict[str, Any] = {"torch": torch, "ops": operations, "DEVICE": DEVICE, "inf": math.inf, "nan": math.nan}
    exec(bytes(given["source"].tolist()), names := names | given)
    for name in [name for name in names if compiled and name.startswith(("main", "cell"))]:
        names[name] = torch.compile(names[name], dynamic=False)
    arguments = [*weights.values(), *(value for name, value in given.items() if name.startswith("input"))]
    return lambda: names["main"](*arguments)


def train_step(path: str, compiled: bool) -> Work:
    weights, given = load_case(path)
    loss = translated(weights, given, compiled)
    return training(lambda: loss()[0], list(weights.values()), given["result"])


def simulation(path: str, compiled: bool) -> Work:
    weights, given = load_case(path)
    sample = torch.no_grad(translated(weights, given, compiled))
    # Rounding now and then tips a choice of who gets the ball, and that future then goes another way.
    assert ((sample()[0] - given["result"]).abs() < 0.01).float().mean() > 0.95
    return Work(lambda: sample()[0].ravel()[0].item())
