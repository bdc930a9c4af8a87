"""JSON and binary forms of pilots, feedback and channels."""

import json
import math
import re
from functools import lru_cache
from typing import Any

import numpy as np
import orjson
import simdjson

from semcsi.api.schemas import FeedbackBody, validate
from semcsi.errors import InputError, MalformedError, ShapeError
from semcsi.feedback.message import Feedback
from semcsi.radio.types import Array, Complex

BINARY = "application/octet-stream"
JSON = "application/json"
SHAPE_HEADER = "x-shape"
MAX_AXES = 10
SHAPE = re.compile(rf"[0-9]{{1,12}}(,[0-9]{{1,12}}){{0,{MAX_AXES - 1}}}")


def dumps(content: Any) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def loads(content: bytes | str) -> Any:
    """For small documents. Unlike the faster parsers, it reads what Windows editors save."""
    try:
        return json.loads(content)
    except ValueError as error:
        raise MalformedError(f"not valid JSON: {error}") from None
    except RecursionError:
        raise MalformedError("the JSON is nested too deeply") from None


def feedback_json(feedback: Feedback) -> dict[str, Any]:
    content: dict[str, Any] = {"model_id": feedback.model_id}
    for name in ("layout", "power_db", "embedding", "payload", "bits"):
        if (value := getattr(feedback, name)) is not None:
            content[name] = np.ascontiguousarray(value) if isinstance(value, np.ndarray) else value
    if feedback.site_specific:
        content["site_specific"] = True
    return content


def read_feedback(content: bytes) -> Feedback:
    return validate(FeedbackBody, loads(content)).feedback()


def complex_json(values: Complex) -> dict[str, Any]:
    return {"real": np.ascontiguousarray(values.real), "imag": np.ascontiguousarray(values.imag)}


@lru_cache(maxsize=256)
def parse_shape(text: str) -> tuple[int, ...]:
    if not SHAPE.fullmatch(text := text.replace(" ", "")):
        raise ShapeError(f"shape is {text[:40]!r}; it must be lengths with commas, such as 1,64,43")
    return tuple(map(int, text.split(",")))


def read_binary(content: bytes | memoryview, shape: tuple[int, ...], dtype: str = "<c8") -> Array:
    """Little-endian values in C order."""
    kind = np.dtype(dtype)
    if len(content) != (needed := kind.itemsize * math.prod(shape)):
        raise ShapeError(
            f"got {len(content)} bytes, but {kind} of shape {list(shape)} takes {needed}"
        )
    if not needed:
        raise ShapeError(f"shape {list(shape)} is empty")
    values = np.frombuffer(content, kind).reshape(shape)
    return values if values.flags.aligned else values.copy()


def parse_lazily(content: bytes) -> simdjson.Object:
    """For large documents: their numbers go straight into arrays, with no Python object each."""
    try:
        document = simdjson.Parser().parse(content)
    except (ValueError, RuntimeError) as error:
        raise MalformedError(f"not valid JSON, which has no NaN or Infinity: {error}") from None
    if not isinstance(document, simdjson.Object):
        raise InputError("the JSON must be an object")
    return document


def plain(value: Any) -> Any:
    """A small part of a lazy document as Python objects."""
    if isinstance(value, simdjson.Array | simdjson.Object):
        if len(text := value.mini) > 4096:
            raise InputError(f"a field that should be short has {len(text)} characters")
        return loads(text)
    return value


def fields_of(node: Any, name: str, *, lazy: str) -> dict[str, Any]:
    """An object's fields, all plain but the one named `lazy`."""
    if not isinstance(node, simdjson.Object) or len(node) > 16:
        raise InputError(f"{name} must be an object with only the documented fields")
    fields = {key: node[key] if key == lazy else plain(node[key]) for key in node}
    if len(fields) != len(node):
        raise InputError(f"{name} has the same field twice")
    return fields


def read_numbers(node: Any, name: str) -> Array:
    """A nested list as float64."""
    if not isinstance(node, simdjson.Array):
        raise ShapeError(f"{name} must be a list of numbers")
    shape: list[int] = []
    probe: Any = node
    while isinstance(probe, simdjson.Array):
        if not len(probe) or len(shape) == MAX_AXES:
            raise ShapeError(f"{name} is empty, or has more than {MAX_AXES} axes")
        shape.append(len(probe))
        probe = probe[0]
    try:
        values = np.frombuffer(node.as_buffer(of_type="d"), np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must hold only numbers; null often stands for NaN") from None
    if len(values) != math.prod(shape) or not _rectangular(node, shape):
        raise ShapeError(f"{name} is ragged: its first entries have shape {shape}, but not all do")
    return values.reshape(shape)


def _rectangular(node: Any, shape: list[int]) -> bool:
    """`as_buffer` flattens whatever it is given, so the lengths need a check of their own."""
    try:
        if len(shape) <= 2:
            return len(shape) == 1 or set(map(len, node)) == {shape[1]}
        return all(len(row) == shape[1] and _rectangular(row, shape[1:]) for row in node)
    except TypeError:  # a number in place of a list
        return False


def read_pilots(content: bytes) -> tuple[Array, dict[str, Any]]:
    """The pilots of a JSON request, and its other fields."""
    options = fields_of(parse_lazily(content), "the request", lazy="pilots")
    node = options.pop("pilots", None)
    if isinstance(node, simdjson.Array):
        parts = [read_numbers(node, "pilots")]
        pilots = parts[0]
    elif isinstance(node, simdjson.Object) and len(node) == 2 and set(node) == {"real", "imag"}:
        real, imag = parts = [
            read_numbers(node[part], f"pilots.{part}") for part in ("real", "imag")
        ]
        if real.shape != imag.shape:
            raise ShapeError(
                f"pilots.real has shape {list(real.shape)}, but imag {list(imag.shape)}"
            )
        pilots = np.empty(real.shape, np.complex128)
        pilots.real, pilots.imag = real, imag
    else:
        raise InputError('the request needs "pilots": {"real": […], "imag": […]}')
    # A list in place of a number passes the checks of length, but shows as a bracket too many.
    lists = sum(math.prod(part.shape[:axis]) for part in parts for axis in range(part.ndim))
    lists += repr(options).count("[")
    if np.count_nonzero(np.frombuffer(content, np.uint8) == ord("[")) > lists:
        raise ShapeError("pilots is ragged: it has a list in place of a number")
    return pilots, options
