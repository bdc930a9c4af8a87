"""JSON and binary forms of messages and arrays. JSON has no NaN, and no field twice."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from semcsi.errors import InputError, MalformedError, ShapeError
from semcsi.feedback.message import Feedback
from semcsi.radio.axes import ByteOrder
from semcsi.radio.types import Array
from semcsi.reports.message import Report

BINARY = "application/octet-stream"
JSON = "application/json"
SHAPE_HEADER = "x-shape"
MAX_AXES = 10
MAX_DEPTH = 512  # Python reads far deeper JSON than a function can then recurse into
TOO_DEEP = "the JSON is nested too deeply"
PIECE_ENTRIES = 2**14
DTYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in ("complex64", "complex128", "float32", "float64", "int64")
}
SHAPE = re.compile(rf"[0-9]{{1,12}}(,[0-9]{{1,12}}){{0,{MAX_AXES - 1}}}")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) != len(pairs):
        raise InputError("the JSON has the same field twice")
    return fields


def refuse_constant(_: str) -> Any:
    raise ValueError("it has no NaN or Infinity")


def json_decoder(constant: Callable[[str], Any]) -> json.JSONDecoder:
    return json.JSONDecoder(object_pairs_hook=_unique, parse_constant=constant)


PLAIN = json_decoder(refuse_constant)


def loads(content: bytes, decoder: json.JSONDecoder = PLAIN) -> Any:
    """A document as Python objects. It may be UTF-16 or have a byte order mark, as on Windows."""
    try:
        document = decoder.decode(content.decode(json.detect_encoding(content)))
    except InputError:
        raise
    except ValueError as error:
        raise MalformedError(f"not valid JSON: {error}") from None
    except RecursionError:
        raise MalformedError(TOO_DEEP) from None
    if content.count(b"[") + content.count(b"{") > MAX_DEPTH and _is_too_deep(document):
        raise MalformedError(TOO_DEEP)
    return document


def _is_too_deep(document: Any) -> bool:
    level = [[document]]
    for _ in range(MAX_DEPTH + 1):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [each for own in members for each in own if type(each) in (list, dict)]
    return bool(level)


def dumps(content: Any) -> bytes:
    """JSON, with a complex array as `{"real": …, "imag": …}`."""
    return orjson.dumps(content, _plain_array, orjson.OPT_SERIALIZE_NUMPY)


def _plain_array(values: Any) -> Any:
    """For the arrays that orjson cannot write by itself."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "c":
        return {
            "real": np.ascontiguousarray(values.real),
            "imag": np.ascontiguousarray(values.imag),
        }
    if isinstance(values, np.ndarray):
        return values.tolist() if values.flags.c_contiguous else np.ascontiguousarray(values)
    raise TypeError


def dump_in_pieces(content: Any) -> Iterator[bytes]:
    """As `dumps`, for large arrays. In one call they would keep other threads waiting."""
    if isinstance(content, np.ndarray) and content.dtype.kind == "c":
        content = {"real": content.real, "imag": content.imag}
    large = isinstance(content, np.ndarray) and content.size > PIECE_ENTRIES
    if isinstance(content, dict) and content:
        for index, (name, value) in enumerate(content.items()):
            yield (b"," if index else b"{") + dumps(name) + b":"
            yield from dump_in_pieces(value)
        yield b"}"
    elif large and (step := PIECE_ENTRIES // content[0].size):
        for start in range(0, len(content), step):
            yield (b"," if start else b"[") + dumps(content[start : start + step])[1:-1]
        yield b"]"
    elif large or (isinstance(content, list) and content):
        for index, value in enumerate(content):
            yield b"," if index else b"["
            yield from dump_in_pieces(value)
        yield b"]"
    else:
        yield dumps(content)


def is_report(fields: dict[str, Any]) -> bool:
    """Whether a message's fields are a report's, and not those of a bundle's feedback."""
    return "config" in fields or "format" in fields


def read_message(content: bytes) -> Feedback | Report:
    """The UE's reply of either kind, or a file that holds one."""
    if not isinstance(fields := loads(content), dict):
        raise InputError("the JSON must be an object, as the UE's reply is")
    return (Report if is_report(fields) else Feedback).from_json(fields)


def commas(values: Iterable[float]) -> str:
    return ",".join(map(str, values))


@lru_cache(maxsize=256)
def parse_shape(text: str) -> tuple[int, ...]:
    if not SHAPE.fullmatch(text := text.replace(" ", "")):
        raise ShapeError(f"shape is {text[:40]!r}; it must be lengths with commas, such as 1,64,43")
    return tuple(map(int, text.split(",")))


def read_binary(
    content: bytes | memoryview,
    shape: tuple[int, ...],
    dtype: str = "complex64",
    order: ByteOrder = "C",
) -> Array:
    """Little-endian values. In C order the last axis runs fastest, and in F order the first."""
    kind = DTYPES[dtype]
    if len(content) != (needed := kind.itemsize * math.prod(shape)):
        raise ShapeError(
            f"got {len(content)} bytes, but {dtype} of shape {list(shape)} takes {needed}"
        )
    if not needed:
        raise ShapeError(f"shape {list(shape)} is empty")
    values: Array = np.ndarray(shape, kind, content, 0, None, order)
    return values if values.flags.aligned else values.copy()
