"""Short reprs for models and results, whose arrays and tables would fill a notebook's page."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

MAX_SHOWN_VALUES = 4  # a larger array is shown as its dtype and shape
MAX_FIELD_CHARACTERS = 120


def shorten_repr[Record: type](record_type: Record) -> Record:
    """Decorate a dataclass or a named tuple, so that its repr summarises each field that is not None."""

    def format_record(record: Any) -> str:
        names = getattr(record, "_fields", None) or [field.name for field in dataclasses.fields(record)]
        return _format_fields(record, [name for name in names if getattr(record, name) is not None])

    record_type.__repr__ = format_record  # type: ignore[assignment, method-assign]
    return record_type


def format_model(model: Any, params: Any, *configs: Any) -> str:
    """Return the model's type, the number of values in `params`, and each config's fields that are not defaults."""
    parameter_count = sum(math.prod(getattr(leaf, "shape", ())) for leaf in jax.tree.leaves(params))
    return f"{type(model).__name__}({', '.join([f'{parameter_count:,} parameters', *map(_format_config, configs)])})"


def _format_config(config: Any) -> str:
    fields = dataclasses.fields(config)
    return _format_fields(config, [field.name for field in fields if getattr(config, field.name) != field.default])


def _format_fields(record: Any, names: list[str]) -> str:
    return f"{type(record).__name__}({', '.join(f'{name}={_format_value(getattr(record, name))}' for name in names)})"


def _format_value(value: Any) -> str:
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        is_concrete = isinstance(value, np.ndarray | np.generic | jax.Array) and not isinstance(value, jax.core.Tracer)
        if is_concrete and math.prod(value.shape) <= MAX_SHOWN_VALUES:
            return " ".join(np.array2string(np.asarray(value), precision=4, separator=", ").split())
        return f"{value.dtype}{list(value.shape)}"
    if hasattr(value, "shape"):
        return f"{type(value).__name__}{list(value.shape)}"
    if len(text := repr(value)) <= MAX_FIELD_CHARACTERS:
        return text
    is_collection = isinstance(value, Mapping) or type(value) in (list, tuple)
    return f"{type(value).__name__}({f'{len(value):,} items' if is_collection else '...'})"
