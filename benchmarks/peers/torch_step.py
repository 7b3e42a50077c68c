"""What the PyTorch ports share: loading a case, and a training step that does all that ours does."""

from collections.abc import Callable

import numpy as np
import torch

from benchmarks.measure import Work

Tensors = dict[str, torch.Tensor]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def load_case(path: str) -> tuple[Tensors, Tensors]:
    """The product's weights, and its inputs and results."""
    stored = {name: torch.tensor(array, device=DEVICE) for name, array in np.load(path).items()}
    return {name[2:]: stored.pop(name) for name in list(stored) if name.startswith("w.")}, stored


def training(loss: Callable[[], torch.Tensor], weights: list[torch.Tensor], expected: torch.Tensor) -> Work:
    """Gradient, clipping, fused AdamW and a moving average of the weights, once `loss` has given the product's."""
    average = [weight.detach().clone() for weight in weights]
    optimiser = torch.optim.AdamW([weight.requires_grad_() for weight in weights], 1e-4, fused=True)
    torch.testing.assert_close(loss(), expected, rtol=1e-3, atol=0)

    def step() -> float:
        optimiser.zero_grad()
        value = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0, error_if_nonfinite=True, foreach=True)
        optimiser.step()
        with torch.no_grad():
            torch._foreach_lerp_(average, weights, 0.01)
        return value.item()

    return Work(step)
