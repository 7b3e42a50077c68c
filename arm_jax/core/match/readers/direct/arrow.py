"""Blocks of JSON and of delimited text as Arrow arrays, and those as NumPy's."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
from jaxtyping import Bool, Float, Int

from arm_jax.core.match.readers.streams import Stream, head_of, require_short

FLOAT, DOUBLE, INTEGER, TEXT, FLAG = pa.float32(), pa.float64(), pa.int64(), pa.string(), pa.bool_()
XY = {"x": FLOAT, "y": FLOAT}
XYZ = XY | {"z": FLOAT}


def json_pieces(stream: Stream, list_name: bytes = b"frames") -> Iterator[bytes]:
    """Runs of whole frames, whether a file has one a line, is a list of them, or holds one under `list_name`."""
    opening = re.match(rb'(?s)\s*(\[|\{.*?"%s"\s*:\s*\[)' % list_name, head_of(stream.path))
    return _listed_objects(stream, opening.end()) if opening else stream.lines()


def _listed_objects(stream: Stream, unread: int) -> Iterator[bytes]:
    """The objects of the list that opens at byte `unread`, with line ends in place of the commas between them."""
    rest, closed = b"", False
    for block in stream.blocks():
        text, unread = rest + block[unread:], max(unread - len(block), 0)
        codes = np.frombuffer(text, np.uint8)
        braces = np.flatnonzero((codes == ord("{")) | (codes == ord("}")))
        step = ord("|") - codes[braces].astype(int)  # 1 for an opening brace and -1 for a closing one
        depth = step.cumsum()
        starts, stops = braces[(depth == 1) & (step > 0)].tolist(), (braces[(depth == 0) & (step < 0)] + 1).tolist()
        objects, at = [], 0
        for start, stop in zip(starts, stops, strict=False):
            if text[at:start].strip() not in (b"", b","):
                break
            objects.append(text[start:stop])
            at = stop
        if objects:
            yield b"\n".join([*objects, b""])
        require_short(rest := text[at:])
        closed = re.fullmatch(rb"(?s)\s*\](.*\})?\s*", rest) is not None
    if not closed:
        raise ValueError("the list of frames does not close")


def read_json(text: bytes, fields: Mapping[str, Any]) -> pa.StructArray:
    """The frames in one of `json_pieces`. Fields that are not asked for are skipped, and absent ones are null.

    Args:
        text: JSON objects, one after another.
        fields: Arrow types by name. A dict stands for an object, and a list of one item for a list.
    """
    table = pyarrow.json.read_json(
        pa.BufferReader(text),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
        pyarrow.json.ParseOptions(pa.schema(_arrow_type(fields)), unexpected_field_behavior="ignore"),
    )
    return _whole(table.to_struct_array())


def _arrow_type(kind: Any) -> pa.DataType:
    if isinstance(kind, Mapping):
        return pa.struct({name: _arrow_type(inner) for name, inner in kind.items()})
    return pa.list_(_arrow_type(kind[0])) if isinstance(kind, list) else kind


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def id_type(text: bytes, before: bytes) -> pa.DataType:
    """Whether the ids that follow the pattern `before` are written as text or as numbers."""
    found = re.search(before + rb'\s*:\s*(["\d])', text)
    return INTEGER if found and found[1] != b'"' else TEXT


def read_delimited(text: Any, delimiter: str, width: int, columns: Mapping[int, pa.DataType]) -> list[pa.Array]:
    """The columns at some places in unquoted text. A row of another width raises `pyarrow.ArrowInvalid`."""
    types = {str(place): kind for place, kind in columns.items()}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(pa.py_buffer(text)),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=list(map(str, range(width)))),
        pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=False),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[""]),
    )
    return [_whole(column) for column in table.columns]


def field(objects: pa.Array, *path: str) -> pa.Array:
    """A field of each object, or a field of that; null wherever something on the way is."""
    return pc.struct_field(objects, list(path))


def numbers(values: pa.Array, missing: float | None = None) -> np.ndarray:
    """The values, with `missing` or else NaN for the null ones."""
    return (values if missing is None else values.fill_null(missing)).to_numpy(zero_copy_only=False)


def flags(values: pa.Array, missing: bool) -> Bool[np.ndarray, " row"]:
    """The values, with `missing` for the null ones."""
    return numbers(values, missing)


def vectors(objects: pa.Array, names: str | tuple[str, ...]) -> Float[np.ndarray, "row axis"]:
    """The named fields of each object, side by side."""
    return np.stack([numbers(field(objects, name)) for name in names], axis=-1)


def item(lists: pa.Array, place: int) -> pa.Array:
    """The item at one place in each list; null where the list is shorter."""
    offsets = lists.offsets.to_numpy()
    places = offsets[:-1] + place
    return lists.values.take(pa.array(places, mask=places >= offsets[1:]))


def unnest(lists: pa.Array) -> tuple[Int[np.ndarray, " item"], pa.Array]:
    """The row of each item in the lists, and the items."""
    return np.repeat(np.arange(len(lists), dtype=np.int32), numbers(lists.value_lengths(), 0)), lists.flatten()
