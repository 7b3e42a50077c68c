"""The default conditional VRNN in PyTorch, with native convolutions, checked against our loss on the same weights."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as fn

from benchmarks.measure import Work
from benchmarks.peers.torch_step import Tensors, load_case, training

Memory = tuple[Tensor, Tensor, Tensor]


def to_patches(maps: Tensor) -> Tensor:
    return maps.reshape(-1, 8, 4, 10, 5).transpose(2, 3).reshape(-1, 80, 20)


def logits(maps: Tensor) -> Tensor:
    return ((maps + 0.003) / (1.003 - maps)).log()


class Network:
    def __init__(self, path: str) -> None:
        self.w, self.given = load_case(path)
        for name in ("layout.near_0", "layout.near_1", "layout.overlap"):
            kernel = self.w.pop(name + ".Dense_0.kernel").unflatten(1, (3, -1)).unflatten(0, (3, -1))
            self.w[name] = kernel.permute(3, 1, 2, 0).contiguous(memory_format=torch.channels_last)

    def dense(self, name: str, *inputs: Tensor) -> Tensor:
        x = torch.cat(inputs, -1) if len(inputs) > 1 else inputs[0]
        return fn.linear(x, self.w[name + ".kernel"].T, self.w[name + ".bias"])

    def conv(self, name: str, x: Tensor) -> Tensor:
        return fn.conv2d(x.unflatten(1, (8, 10)).permute(0, 3, 1, 2), self.w[name], padding=1).flatten(2).mT

    def gaussian(self, name: str, log_sigma: float, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw = self.dense(name, *inputs).chunk(2, -1)
        return mean, 6 * ((raw + log_sigma) / 6).tanh()

    def cell(self, memory: Memory, step: Tensors) -> tuple[Memory, Tensor, Any]:
        (cell, hidden, last), w, given = memory, self.w, self.given
        guided = step["guided"][:, None, None] if "guide" in step else last.new_zeros(len(last), 1, 1)
        base = torch.where(guided, step["guide"], last) if "guide" in step else last
        seen = to_patches(2 * base - 1), to_patches(2 * (base - last)), guided.expand(-1, 80, 1), hidden
        x = w["layout.place"] + self.dense("layout.read", *seen)
        for block in "01":
            normal = fn.rms_norm(x, x.shape[-1:], eps=1e-5)
            mixed = self.conv("layout.near_" + block, normal) + w["layout.far_" + block] @ normal
            x = x + self.dense("layout.write_" + block, mixed.relu())
        context, base = fn.rms_norm(x, x.shape[-1:], eps=1e-5), logits(base)

        label = step["label"][:, None].expand(-1, 80, -1)
        expecting = self.dense("prior_hidden", context, label).relu()
        mean, log_sigma = self.gaussian("prior", 0.0, expecting)
        latent, kl = mean + log_sigma.exp() * step["noise"], None
        if "map" in step:
            observed = step["observed"][:, None, None]
            mean_q, log_q = self.gaussian("posterior", -2.0, to_patches(logits(step["map"]) - base), expecting)
            latent = torch.where(observed, mean_q + log_q.exp() * step["noise"], latent)
            ratio = log_q - log_sigma
            kl = ((2 * ratio).exp() + ((mean_q - mean) * (-log_sigma).exp()).square() - 1) / 2 - ratio
            kl = kl.sum((1, 2)) * step["observed"]

        soft, softer = (given[f"rows_{name}"].T @ base @ given[f"columns_{name}"] for name in ("soft", "softer"))
        coefficients = self.dense("layout.strokes", latent, context).mT.unflatten(-1, (8, 10))
        coefficients = (given["rows_spread"].T @ coefficients @ given["columns_spread"]).unbind(1)
        basis = 2.0, base / 2, soft - base, softer - base, *torch.gradient(soft, dim=(1, 2))
        detail = self.dense("layout.detail", context) + self.conv("layout.overlap", latent)
        detail = detail.reshape(-1, 8, 10, 4, 5).transpose(2, 3).reshape(-1, 32, 50)
        decoded = (base + detail + sum(a * b for a, b in zip(coefficients, basis, strict=True))).sigmoid()

        shown = torch.where(observed, step["map"], decoded) if "map" in step else decoded
        admit, forget, emit, fresh = self.dense("lstm", to_patches(2 * shown - 1), context, latent, label).chunk(4, -1)
        cell = (forget + 1).sigmoid() * cell + admit.sigmoid() * fresh.tanh()
        return (cell, emit.sigmoid() * cell.tanh(), shown), decoded, kl

    def unroll(self, steps: Tensors, memory: Memory | None = None) -> tuple[Memory, Tensor, list[Tensor]]:
        count, seconds = steps["label"].shape[:2]
        zeros = steps["label"].new_zeros(count, *self.w["layout.place"].shape)
        memory, decoded, kls = memory or (zeros, zeros, zeros.new_full((count, 32, 50), 0.5)), [], []
        for second in range(seconds):
            memory, image, kl = self.cell(memory, {name: value[:, second] for name, value in steps.items()})
            decoded.append(image)
            kls.append(kl)
        return memory, torch.stack(decoded, 1), kls

    def loss(self, steps: Tensors) -> Tensor:
        _, decoded, kls = self.unroll(steps)
        return self.elbo(decoded, steps["map"], torch.stack(kls))

    def elbo(self, a: Tensor, b: Tensor, kl: Tensor) -> Tensor:
        given = self.given
        mean_a, mean_b, aa, bb, ab = (
            given["rows_ssim"].T @ (image @ given["columns_ssim"]) for image in (a, b, a * a, b * b, a * b)
        )
        both, squares = mean_a * mean_b, mean_a.square() + mean_b.square()
        ssim = (2 * both + 1e-4) * (2 * (ab - both) + 9e-4) / ((squares + 1e-4) * (aa + bb - squares + 9e-4))
        return 1 - ssim.mean() + given["beta"] * kl.mean() + (a - b).square().mean()

    def steps(self) -> Tensors:
        return {name: self.given[name] for name in ("label", "noise", "map", "observed", "guide", "guided")}


def train_step(path: str, compiled: bool) -> Work:
    network = Network(path)
    if compiled:  # the cell and the loss with its SSIM apart: the unrolled whole takes many minutes to compile
        network.cell, network.elbo = (torch.compile(part, dynamic=False) for part in (network.cell, network.elbo))
    steps = network.steps()
    return training(lambda: network.loss(steps), list(network.w.values()), network.given["loss"])


def futures(path: str, compiled: bool) -> Work:
    network = Network(path)
    steps, count = network.steps(), int(network.given["rollouts"])
    opening = {name: steps[name][:1, :1].repeat_interleave(count, 0) for name in ("label", "noise", "map", "observed")}
    if compiled:
        network.cell = torch.compile(network.cell, dynamic=False)

    @torch.no_grad()
    def sample(noise: Tensor) -> Tensor:
        memory = network.unroll(opening)[0]
        return network.unroll({"label": noise.new_zeros(count, 5, 3), "noise": noise}, memory)[1]

    noise = network.given["future_noise"]
    torch.testing.assert_close(sample(noise), network.given["futures"], rtol=0, atol=2e-3)
    return Work(lambda: sample(torch.randn_like(noise))[0, -1, 0, 0].item())
