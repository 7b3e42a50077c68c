"""The default action and receiver networks in PyTorch, checked against the product's loss on the same weights.

They compute each member's features as the product does, but are spared its augmentation of the frames.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as fn

from benchmarks.measure import Work
from benchmarks.peers.torch_step import Tensors, load_case, training
from benchmarks.peers.translated import translated

GRNN, BLOCK = "rates.Grnn_0.", "rates.Grnn_0.AttentionBlock_0."


def dense(w: Tensors, name: str, x: Tensor) -> Tensor:
    """Every member's layer in one batched product. Axes are member, row, frame, and then node."""
    kernel, rows = w[name + ".kernel"], x.flatten(1, -2)
    y = torch.baddbmm(w[name + ".bias"][:, None], rows, kernel) if name + ".bias" in w else torch.bmm(rows, kernel)
    return y.unflatten(1, x.shape[1:-1])


def norm(w: Tensors, name: str, x: Tensor) -> Tensor:
    return fn.rms_norm(x, x.shape[-1:], eps=1e-6) * w[name + ".scale"][:, None, None, None]


def grnn(w: Tensors, b: Tensors) -> Tensor:
    x = dense(w, GRNN + "Dense_0", b["nodes"])
    x = x + dense(w, GRNN + "Dense_1", (x + dense(w, GRNN + "Dense_2", b["scene"])[..., None, :]).relu())
    slopes = 3 * (w[BLOCK + "edges"] + b["edge_bias"])
    bias = (slopes.mT[:, None] @ b["edges"].flatten(1, 2).flatten(-2)).view(*x.shape[:3], -1, *b["edges"].shape[-2:])
    bias = bias.masked_fill(~b["present"][..., None, None, :], -1e9)
    projected = dense(w, BLOCK + "Dense_0", norm(w, BLOCK + "RMSNorm_0", x)).unflatten(-1, (3, slopes.shape[-1], -1))
    query, key, value = projected.flatten(0, 2).permute(2, 0, 3, 1, 4)
    messages = (query @ key.mT * query.shape[-1] ** -0.5 + bias.flatten(0, 2)).softmax(-1) @ value
    x = x + dense(w, BLOCK + "Dense_1", messages.transpose(1, 2).reshape(x.shape))
    x = x + dense(w, BLOCK + "Dense_2", dense(w, BLOCK + "Dense_3", norm(w, BLOCK + "RMSNorm_1", x)).relu())
    x = norm(w, GRNN + "RMSNorm_0", x)

    gates, outputs = dense(w, GRNN + "TickGru_0.Dense_0", x), []
    state = x.new_zeros(*x.shape[:2], x.shape[3], gates.shape[-1] // 3)
    for gate, fresh, present in zip(gates.unbind(2), b["fresh"].unbind(1), b["present"].unbind(1), strict=True):
        state = state * ~fresh[:, None, None]  # in training every frame is a tick
        (reset, keep, new), old = gate.chunk(3, -1), dense(w, GRNN + "TickGru_0", state).chunk(3, -1)
        outputs.append(torch.lerp((new + (reset + old[0]).sigmoid() * old[2]).tanh(), state, (keep + old[1]).sigmoid()))
        state = torch.where(present[..., None], outputs[-1], state)
    return x + dense(w, GRNN + "Dense_3", torch.stack(outputs, 2))


def loss(w: Tensors, b: Tensors) -> Tensor:
    players, basis = grnn(w, b)[..., :-1, :], b["basis"]
    carrier = dense(w, "rates.Dense_0", torch.cat([(players * b["carrier"][..., None]).sum(-2), b["scene"]], -1)).relu()
    pairs = dense(w, "rates.PairHead_0.Dense_0", players) + dense(w, "rates.PairHead_0.Dense_1", carrier)[..., None, :]
    pairs = dense(w, "rates.PairHead_0.output_pair", pairs.relu())
    own = dense(w, "rates.output_own", carrier).unflatten(-1, (2, -1)) - torch.eye(1, 3, device=basis.device)
    scores = (torch.cat([pairs[..., 1:], own], -2) @ basis).mT.masked_fill(~b["possible"][..., None, :], -1e4)
    totals = (
        5 * ((dense(w, "rates.output_piece", carrier) + dense(w, "rates.output_total", carrier) @ basis) / 5).tanh()
    )
    log_rates = scores.log_softmax(-1) + totals[..., None]

    now, unknown = (log_rates * b["piece"][..., None]).sum(-2), b["any_of"].any(-1)
    log_rate = (b["outcome"] * now).sum(-1) + unknown * now.masked_fill(~b["any_of"], -1e4).logsumexp(-1)
    acted, rates = b["outcome"].sum(-1) + unknown, totals.exp()
    interval = acted * (rates[..., 0] / -(-0.4 * rates[..., 0]).expm1()).log()
    action = torch.where((acted > 0) & (b["wait_s"] < 0.399), interval, (rates * b["exposure_s"]).sum(-1)) - log_rate

    receivers = b["outcome"][..., :-2] + b["any_of"][..., :-2] * log_rates[..., 0, :-2].detach().softmax(-1)
    logits = pairs[..., 0] + 1.3
    completion = (receivers * (fn.softplus(logits) - logits * b["completed"][..., None])).sum(-1)

    wait_s = b["wait_s"][..., None].expand(len(carrier), -1, -1, -1)
    hidden = dense(w, "movement.Dense_0", torch.cat([carrier, wait_s.log1p() * 2 - 1.5, (-wait_s).exp() * 3], -1))
    out = dense(w, "movement.output_mixture", hidden.relu()).unflatten(-1, (-1, 5))
    pace = (b["velocity"] * b["carrier"][..., None]).sum(-2, keepdim=True)
    means_m = 4 * (wait_s[..., None] / 4).tanh() * (3 * out[..., :2] + (0.7 + out[..., 4:]) * pace)
    variance = (0.2 + fn.softplus(out[..., 3]) * wait_s).square()
    density = (means_m - b["displacement_m"][..., None, :]).square().sum(-1) / (-2 * variance)
    movement = -(out[..., 2].log_softmax(-1) + density - (2 * math.pi * variance).log()).logsumexp(-1) * b["placed"]

    drift = 0.6 * b["velocity"] + dense(w, "rates.output_drift", dense(w, "rates.Dense_1", players).relu())
    miss = (((drift - b["drift_m_s"]).square().sum(-1) + 0.1).sqrt() * (b["drifted"] & b["present"][..., :-1])).mean(-1)
    return (
        ((torch.stack([action, movement, completion, miss], -1) @ b["loss_weights"]) * b["frame_weight"]).sum(-1).mean()
    )


def receiver_loss(w: Tensors, b: Tensors) -> Tensor:
    players = grnn(w, b)[..., :-1, :]
    carrier = dense(w, "rates.PairHead_0.Dense_1", (players * b["carrier"][..., None]).sum(-2))
    pairs = (dense(w, "rates.PairHead_0.Dense_0", players) + carrier[..., None, :]).relu()
    scores = dense(w, "rates.PairHead_0.output_pair", pairs)[..., 0].masked_fill(~b["possible"], -1e4)
    return -(scores.log_softmax(-1) * b["receiver"]).sum(-1).mean()


def train_step(path: str, compiled: bool) -> Work:
    weights, batch = load_case(path)
    features, own = translated({}, batch, compiled), receiver_loss if "receiver" in batch else loss
    own = torch.compile(own, dynamic=False) if compiled else own

    def whole() -> Tensor:
        return own(weights, batch | dict(zip(("nodes", "scene", "edges"), features(), strict=True)))

    return training(whole, list(weights.values()), batch["loss"])
