"""PyTorch source for a JAX function, one operation at a time, for the networks that are mostly geometry.

Such a port cannot fall behind the product. PyTorch differentiates it and compiles it by itself, and is handed its
random draws ready made.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, Literal
from jax.interpreters.partial_eval import dce_jaxpr

from arm_jax.core import cpu

OPERATORS = {"add": "+", "add_any": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "pow": "**"}
OPERATORS |= {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
ACTIVATIONS = {"relu": "relu", "silu": "silu", "softplus": "softplus", "log_sigmoid": "logsigmoid"}  # PyTorch's own
LONGEST_UNROLLED = 20  # operations in the body of a loop
_UNUSED = {"sharding", "out_sharding", "accuracy", "precision", "preferred_element_type", "weak_type", "update_jaxpr"}


@contextlib.contextmanager
def fixed_draws() -> Iterator[None]:
    """Inside, a key is the number 0 and every draw is a constant. Adding the key keeps `vmap`'s work as it was."""
    random = np.random.default_rng(0)

    def uniform(key: Any, shape: Any = (), dtype: Any = None, minval: float = 0.0, maxval: float = 1.0) -> Any:
        return key + np.float32(random.uniform(minval, maxval, shape))

    with mock.patch.multiple(
        jax.random,
        split=lambda key, num=2: jnp.broadcast_to(key, num),
        fold_in=lambda key, data: key + jnp.zeros_like(data, jnp.float32),
        uniform=uniform,
        normal=lambda key, shape=(), dtype=None: key + np.float32(random.normal(size=shape)),
        categorical=lambda key, logits: jnp.argmax(logits + key + np.float32(random.gumbel(size=logits.shape)), -1),
        bernoulli=lambda key, p=0.5, shape=None: uniform(key, jnp.shape(p) if shape is None else shape) < p,
    ):
        yield


def translate(function: Callable[..., Any], weights: Any, *inputs: Any) -> dict[str, Any]:
    """What `peers/translated.py` reads: `function(weights, *inputs)` as source, its arguments and first result."""
    with fixed_draws(), mock.patch.object(cpu, "TRICKS", set()):
        traced = jax.make_jaxpr(function)(weights, *inputs)
    weights, inputs = jax.tree.leaves(weights), jax.tree.leaves(inputs)
    result, *_ = jax.jit(jax.extend.core.jaxpr_as_fun(traced))(*weights, *inputs)
    writer = _Writer()
    writer.function("main", traced.jaxpr, traced.consts)
    arrays = {f"w.{index}": leaf for index, leaf in enumerate(weights)} | writer.constants
    arrays |= {f"input{index}": leaf for index, leaf in enumerate(inputs)}
    return arrays | {"result": result, "source": np.frombuffer("\n".join(writer.functions).encode(), np.uint8)}


class _Writer:
    def __init__(self) -> None:
        self.functions: list[str] = []
        self.constants: dict[str, np.ndarray] = {}
        self._count = itertools.count()

    def function(self, name: str, jaxpr: Jaxpr, consts: Sequence[Any]) -> None:
        arguments, lines = [self._name("a") for _ in jaxpr.invars], []
        results = self._inline(jaxpr, consts, arguments, lines)
        body = "".join(f"    {line}\n" for line in (*lines, f"return [{', '.join(results)}]"))
        self.functions.append(f"def {name}({', '.join(arguments)}):\n{body}")

    def _name(self, stem: str) -> str:
        return f"{stem}{next(self._count)}"

    def _constant(self, value: Any, dtype: Any) -> str:
        value = np.asarray(value, dtype)
        if not value.ndim:
            return f"torch.full((), {value.item()!r}, dtype=torch.{value.dtype}, device=DEVICE)"
        self.constants[name := self._name("constant")] = value
        return name

    def _inline(self, jaxpr: Jaxpr, consts: Sequence[Any], arguments: Sequence[str], lines: list[str]) -> list[str]:
        names = {
            var: self._constant(value, var.aval.dtype) for var, value in zip(jaxpr.constvars, consts, strict=True)
        } | dict(zip(jaxpr.invars, arguments, strict=True))

        def read(var: Any) -> str:
            return self._constant(var.val, var.aval.dtype) if isinstance(var, Literal) else names[var]

        whole = jaxpr.replace(
            constvars=[], invars=[*jaxpr.constvars, *jaxpr.invars], debug_info=jaxpr.debug_info.with_unknown_names()
        )
        live = dce_jaxpr(whole, [True] * len(jaxpr.outvars), instantiate=True)[0]
        for equation in live.eqns:
            results = self._equation(equation, [read(var) for var in equation.invars], lines)
            names |= zip(equation.outvars, results, strict=True)
        return [read(var) for var in live.outvars]

    def _equation(self, equation: Any, given: list[str], lines: list[str]) -> list[str]:
        kind, settings = equation.primitive.name.replace("-", "_"), equation.params
        inner = settings.get("jaxpr", settings.get("call_jaxpr"))
        parts = (inner.jaxpr, inner.consts) if hasattr(inner, "consts") else (inner, ())
        if kind in ("optimization_barrier", "copy", "copy_p", "name"):
            return given
        if kind == "scan":
            loop, stem = ("scan", "cell") if len(parts[0].eqns) > LONGEST_UNROLLED else ("unrolled", "step")
            self.function(body := self._name(stem), *parts)
            counts = (settings[name] for name in ("length", "num_consts", "num_carry", "reverse"))
            call = f"ops.{loop}({body}, {', '.join(map(str, counts))}, {', '.join(given)})"
        elif settings.get("name") in ACTIVATIONS and len(given) == 1:
            call = f"[torch.nn.functional.{ACTIVATIONS[settings['name']]}({given[0]})]"
        elif inner is not None:
            return self._inline(*parts, given, lines)
        elif kind in OPERATORS:
            right = equation.invars[1]
            plain = isinstance(right, Literal) and not np.ndim(right.val) and math.isfinite(right.val)
            call = f"[{given[0]} {OPERATORS[kind]} {f'({np.asarray(right.val).item()!r})' if plain else given[1]}]"
        else:
            keywords = [f"{name}={_source(value)}" for name, value in settings.items() if name not in _UNUSED]
            call = f"ops.{kind}_({', '.join(given + keywords)})"
            call = call if equation.primitive.multiple_results else f"[{call}]"
        results = [self._name("v") for _ in equation.outvars]
        lines.append(f"{', '.join(results)}, = {call}")
        return results


def _source(setting: Any) -> str:
    if isinstance(setting, tuple | list):
        return f"({''.join(_source(part) + ', ' for part in setting)})"
    if isinstance(setting, np.dtype):
        return f"torch.{setting}"
    return str(setting) if isinstance(setting, int | float | np.number | None) else repr(str(setting))
