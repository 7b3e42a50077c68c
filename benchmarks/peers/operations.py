"""JAX's operations in PyTorch, under their names in a jaxpr with an underscore, for `benchmarks/translation.py`."""

import string
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as fn

from benchmarks.peers.torch_step import DEVICE

Axes = Sequence[int]

abs_, atan2_, cos_, erf_, erf_inv_, exp_ = torch.abs, torch.atan2, torch.cos, torch.erf, torch.erfinv, torch.exp
expm1_, floor_, is_finite_, log_, log1p_ = torch.expm1, torch.floor, torch.isfinite, torch.log, torch.log1p
logistic_, max_, min_, neg_, not_ = torch.sigmoid, torch.maximum, torch.minimum, torch.neg, torch.bitwise_not
rem_, rsqrt_, sign_, sin_, sqrt_, square_ = torch.fmod, torch.rsqrt, torch.sign, torch.sin, torch.sqrt, torch.square
stop_gradient_, tanh_, exp2_ = torch.detach, torch.tanh, torch.exp2


def div_(a: Tensor, b: Tensor) -> Tensor:
    return a / b if a.is_floating_point() else torch.div(a, b, rounding_mode="trunc")


def integer_pow_(x: Tensor, y: int) -> Tensor:
    return x**y


def select_n_(which: Tensor, otherwise: Tensor, chosen: Tensor) -> Tensor:
    return torch.where(which, chosen, otherwise)


def convert_element_type_(x: Tensor, new_dtype: torch.dtype) -> Tensor:
    return x.to(new_dtype)


def iota_(dtype: torch.dtype, shape: Axes, dimension: int) -> Tensor:
    return broadcast_in_dim_(torch.arange(shape[dimension], dtype=dtype, device=DEVICE), shape, [dimension])


def broadcast_in_dim_(x: Tensor, shape: Axes, broadcast_dimensions: Axes) -> Tensor:
    sizes = [1] * len(shape)
    for axis, size in zip(broadcast_dimensions, x.shape, strict=True):
        sizes[axis] = size
    return x.reshape(sizes).expand(shape)


def reshape_(x: Tensor, new_sizes: Axes, dimensions: Axes | None) -> Tensor:
    return (x if dimensions is None else x.permute(dimensions)).reshape(new_sizes)


def squeeze_(x: Tensor, dimensions: Axes) -> Tensor:
    return x.squeeze(dimensions)


def transpose_(x: Tensor, permutation: Axes) -> Tensor:
    return x.permute(permutation)


def rev_(x: Tensor, dimensions: Axes) -> Tensor:
    return x.flip(dimensions)


def slice_(x: Tensor, start_indices: Axes, limit_indices: Axes, strides: Axes | None) -> Tensor:
    bounds = zip(start_indices, limit_indices, strides or [1] * x.ndim, strict=True)
    return x[tuple(slice(*each) for each in bounds)]


def concatenate_(*parts: Tensor, dimension: int) -> Tensor:
    return torch.cat(parts, dimension)


def stack_(*parts: Tensor, axis: int) -> Tensor:
    return torch.stack(parts, axis)


def split_(x: Tensor, sizes: Axes, axis: int) -> Sequence[Tensor]:
    return x.split(sizes, axis)


def unstack_(x: Tensor, axis: int) -> Sequence[Tensor]:
    return x.unbind(axis)


def tile_(x: Tensor, reps: Axes) -> Tensor:
    return x.repeat(reps)


def pad_(x: Tensor, value: Tensor, padding_config: Sequence[Axes]) -> Tensor:
    widths = [width for before, after, _ in reversed(padding_config) for width in (before, after)]
    return torch.where(fn.pad(torch.ones_like(x, dtype=torch.bool), widths), fn.pad(x, widths), value)


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axes: function(x, axes).to(x.dtype) if axes else x


reduce_sum_, reduce_max_, reduce_min_ = _reduction(torch.sum), _reduction(torch.amax), _reduction(torch.amin)
reduce_and_, reduce_or_ = _reduction(torch.all), _reduction(torch.any)


def argmax_(x: Tensor, axes: Axes, index_dtype: torch.dtype) -> Tensor:
    return (x if x.is_floating_point() else x.int()).argmax(*axes).to(index_dtype)


def argmin_(x: Tensor, axes: Axes, index_dtype: torch.dtype) -> Tensor:
    return (x if x.is_floating_point() else x.int()).argmin(*axes).to(index_dtype)


def cumsum_(x: Tensor, axis: int, reverse: bool) -> Tensor:
    return x.flip(axis).cumsum(axis, dtype=x.dtype).flip(axis) if reverse else x.cumsum(axis, dtype=x.dtype)


def cummax_(x: Tensor, axis: int, reverse: bool) -> Tensor:
    return x.flip(axis).cummax(axis)[0].flip(axis) if reverse else x.cummax(axis)[0]


def cummin_(x: Tensor, axis: int, reverse: bool) -> Tensor:
    return -cummax_(-x, axis, reverse)


def sort_(key: Tensor, *others: Tensor, dimension: int, is_stable: bool, num_keys: int) -> list[Tensor]:
    assert num_keys == 1
    order = key.argsort(dim=dimension, stable=is_stable)
    return [x.gather(dimension, order) for x in (key, *others)]


def dot_general_(a: Tensor, b: Tensor, dimension_numbers: Any) -> Tensor:
    (summed_a, summed_b), (batch_a, batch_b) = dimension_numbers
    left, right = string.ascii_lowercase[: a.ndim], list(string.ascii_uppercase[: b.ndim])
    for one, other in zip(summed_a + batch_a, summed_b + batch_b, strict=True):
        right[other] = left[one]
    kept = [left[axis] for axis in batch_a] + [name for name in left if name not in right]
    kept += [name for name in right if name not in left]
    kind = torch.promote_types(a.dtype, b.dtype)
    return torch.einsum(f"{left},{''.join(right)}->{''.join(kept)}", a.to(kind), b.to(kind))


def _places(x: Tensor, starts: Tensor, numbers: Any, sizes: Axes) -> tuple[Tensor, ...]:
    """For each axis of `x`, the index of every element that a gather reads or a scatter writes."""
    window_axes, dropped, started, x_batch, starts_batch = numbers
    rank = len(window_axes) + starts.ndim - 1
    batch_axes = [axis for axis in range(rank) if axis not in window_axes]
    windowed = [axis for axis in range(x.ndim) if axis not in dropped + x_batch]

    def along(count: int, axis: int) -> Tensor:
        return torch.arange(count, device=DEVICE).reshape([count if each == axis else 1 for each in range(rank)])

    places = []
    for axis, length in enumerate(x.shape):
        place = along(1, 0)
        if axis in x_batch:
            place = along(length, batch_axes[starts_batch[x_batch.index(axis)]])
        if axis in windowed:
            place = along(sizes[axis], window_axes[windowed.index(axis)])
        if axis in started:
            start = starts[..., started.index(axis)].clamp(0, length - sizes[axis])
            place = place + start.reshape(
                [start.shape[batch_axes.index(a)] if a in batch_axes else 1 for a in range(rank)]
            )
        places.append(place)
    return tuple(places)


def gather_(x: Tensor, starts: Tensor, dimension_numbers: Any, slice_sizes: Axes, **_: Any) -> Tensor:
    return x[_places(x, starts, dimension_numbers, slice_sizes)]


def scatter_(x: Tensor, starts: Tensor, new: Tensor, dimension_numbers: Any, adding: bool = False, **_: Any) -> Tensor:
    window_axes, dropped, _, x_batch, _ = dimension_numbers
    windowed = [axis for axis in range(x.ndim) if axis not in dropped + x_batch]
    sizes = [new.shape[window_axes[windowed.index(axis)]] if axis in windowed else 1 for axis in range(x.ndim)]
    return x.contiguous().index_put(_places(x, starts, dimension_numbers, sizes), new, adding)


def scatter_add_(*arguments: Tensor, **settings: Any) -> Tensor:
    return scatter_(*arguments, adding=True, **settings)


def unrolled(
    step: Callable[..., Any], length: int, fixed: int, carried: int, reverse: bool, *given: Tensor
) -> list[Tensor]:
    """`lax.scan` as a Python loop, which PyTorch compiles with what lies around it."""
    results, order = [], -1 if reverse else 1
    carry, steps = given[fixed : fixed + carried], [each.unbind() for each in given[fixed + carried :]]
    for index in range(length)[::order]:
        found = step(*given[:fixed], *carry, *(each[index] for each in steps))
        carry = found[:carried]
        results.append(found[carried:])
    return [*carry, *(torch.stack(each[::order]) for each in zip(*results, strict=True))]


@torch.compiler.disable
def scan(cell: Callable[..., Any], length: int, fixed: int, carried: int, *rest: Any) -> list[Tensor]:
    """The loop around a large cell, which is given arguments that look alike every time, so that it compiles once."""

    def step(*arguments: Tensor) -> Any:
        given = [each.contiguous() for each in arguments]
        for index in range(fixed, fixed + carried) if torch.is_grad_enabled() else ():
            if given[index].is_floating_point() and not given[index].requires_grad:
                given[index] = given[index].detach().requires_grad_()
        return cell(*given)

    return unrolled(step, length, fixed, carried, *rest)
