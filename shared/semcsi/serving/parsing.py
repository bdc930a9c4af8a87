"""Reads the large arrays of a JSON request as float32, a piece at a time.

A JSON library makes a Python object of each number, which takes up to twenty times the space of its
text, and keeps other threads waiting until it has read them all. So the arrays are cut out of the
request, and the library gets them in pieces. That halves the peak of memory.
"""

import json
import re
import struct
from contextlib import suppress
from itertools import chain, starmap
from typing import Any

import numpy as np
import orjson

from semcsi.api import wire
from semcsi.api.limits import MAX_JSON_NUMBERS
from semcsi.api.wire import MAX_AXES
from semcsi.errors import InputError, MalformedError, ShapeError, TooLargeError
from semcsi.radio.types import Array, Real

MAX_ARRAYS = 8
MAX_OTHER_BYTES = 2**20
PIECE_BYTES = 2**17
ARRAY_START = re.compile(rb'"(pilots|channel|interference|real|imag|data)"\s*+:\s*+\[')
ARRAY_END = re.compile(rb'\]\s*+(?:\}|,\s*+"[^"]{0,99}"\s*+:)')
OPENING = re.compile(rb"[\s\[]{0,%d}" % PIECE_BYTES)


def loads_with_arrays(content: bytes) -> Any:
    """As `wire.loads`, but the lists of numbers in the fields of `ARRAY_START` come as arrays."""
    if (encoding := json.detect_encoding(content)) not in ("utf-8", "utf-8-sig"):
        content = content.decode(encoding, "replace").encode()
    if len(content) > 2 * MAX_JSON_NUMBERS and content.count(b",") > MAX_JSON_NUMBERS:
        raise TooLargeError(f"the JSON has over {MAX_JSON_NUMBERS} numbers; send a smaller batch")
    view, arrays, rest, done, place = memoryview(content), [], [], 0, 0
    for _ in range(MAX_ARRAYS):
        if not (found := ARRAY_START.search(content, place, place + MAX_OTHER_BYTES)):
            break
        start = place = found.end() - 1
        # A list of numbers has no quote and no brace, so it ends before the next of them.
        stop = len(content)
        for mark in b'"}':
            stop = at if (at := content.find(mark, start, stop)) >= 0 else stop
        if (end := content.rfind(b"]", start, stop)) >= 0 and ARRAY_END.match(content, end):
            arrays.append(_numbers(view[start : end + 1], found[1].decode()))
            rest.append(view[done:start])
            done = place = end + 1
    rest.append(view[done:])
    if sum(map(len, rest)) > MAX_OTHER_BYTES:
        raise MalformedError(
            f"not valid JSON of this route: over {MAX_OTHER_BYTES} bytes are outside whole arrays "
            "of numbers. It may be cut short, or have a misspelt field or a number in quotes"
        )
    # Each array is put back where a NaN holds its place. A caller's own NaN finds none left.
    arrays.reverse()
    decoder = wire.json_decoder(lambda text: arrays.pop() if arrays else wire.refuse_constant(text))
    return wire.loads(b"NaN".join(rest), decoder)


def unnested(option: Any) -> Any:
    """A query and V2's parameters cannot nest, so there a list or an object is JSON text."""
    if isinstance(option, str) and option.startswith(("[", "{")):
        with suppress(MalformedError):
            return wire.loads(option.encode(errors="replace"))
    return option


def as_numbers(value: Any, name: str) -> Real:
    """A field of `loads_with_arrays` that must be an array."""
    if isinstance(value, np.ndarray):
        return value
    if not isinstance(value, list):
        raise ShapeError(f"{name} must be a list of numbers")
    return _small_array(json.dumps(value).encode(), name)


def as_channel(value: Any, name: str) -> Array:
    """`{"real": …, "imag": …}` as complex64, or a plain list as float32."""
    if isinstance(value, list | np.ndarray):
        return as_numbers(value, name)
    if not isinstance(value, dict) or value.keys() != {"real", "imag"}:
        raise InputError(f'the request needs "{name}": {{"real": […], "imag": […]}}')
    real, imag = (as_numbers(value[part], f"{name}.{part}") for part in ("real", "imag"))
    if real.shape != imag.shape:
        raise ShapeError(f"{name}.real has shape {list(real.shape)}, but imag {list(imag.shape)}")
    values = np.empty(real.shape, np.complex64)
    values.real, values.imag = real, imag
    return values


def _numbers(text: memoryview, name: str, outer_axes: int = 0) -> Real:
    """A nested list of any size, parsed a few of its entries at a time."""
    if len(text) <= PIECE_BYTES:
        return _small_array(bytes(text), name)
    axes = OPENING.match(text)[0].count(b"[")  # type: ignore[index]
    if not axes or outer_axes + axes > MAX_AXES or text[-1] != ord("]"):
        raise ShapeError(f"{name} is ragged, or has more than {MAX_AXES} axes")
    # Only between two entries of the first axis do all the inner lists close.
    between = rb"\]\s*+" * (axes - 1) + b","
    last_in, next_after = re.compile(rb"(?s).*" + between), re.compile(between)
    parts, start, stop = [], bytes(text[:PIECE_BYTES]).index(b"[") + 1, len(text) - 1
    while start <= stop:
        if stop - start <= PIECE_BYTES:
            end = stop
        else:
            found = last_in.match(text, start, start + PIECE_BYTES)
            found = found or next_after.search(text, start, stop)
            end = found.end() - 1 if found else stop
        if end - start <= PIECE_BYTES:
            parts.append(_small_array(b"".join([b"[", text[start:end], b"]"]), name))
        else:  # one entry, itself large
            close = end - PIECE_BYTES + len(bytes(text[end - PIECE_BYTES : end]).rstrip())
            parts.append(_numbers(text[start:close], name, outer_axes + 1)[None])
        if parts[-1].shape[1:] != parts[0].shape[1:]:
            raise _ragged(name)
        start = end + 1
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _small_array(text: bytes, name: str) -> Real:
    try:
        rows = [probe := orjson.loads(text)]
    except orjson.JSONDecodeError as error:
        raise MalformedError(
            f"not valid JSON, which has no NaN or Infinity: {error.msg} in {name}"
        ) from None
    if any(mark in text for mark in b'tfn"{'):  # true, false, null, a string or an object
        raise InputError(f"{name} must hold only numbers; null often stands for NaN")
    shape: list[int] = []
    while isinstance(probe, list):
        if not probe or len(shape) == MAX_AXES:
            raise ShapeError(f"{name} is empty, or has more than {MAX_AXES} axes")
        shape.append(len(probe))
        probe = probe[0]
    try:
        for length in shape[:-1]:
            if set(map(len, rows)) != {length}:
                raise _ragged(name)
            rows = list(chain.from_iterable(rows))
        # Four times as fast as np.array, and it refuses a row of another length.
        packed = b"".join(starmap(struct.Struct(f"{shape[-1]}d").pack, rows))
    except TypeError, IndexError, struct.error:
        raise _ragged(name) from None
    exact = np.frombuffer(packed)
    # What overflows becomes Inf, and is refused with the other non-finite values.
    with np.errstate(over="ignore"):
        values = exact.astype(np.float32)
    if not values.any() and exact.any():  # it would pass for a user without paths
        raise InputError(f"{name} is too small for float32; rescale it, or send it as binary")
    return values.reshape(shape)


def _ragged(name: str) -> ShapeError:
    return ShapeError(f"{name} is ragged: its entries do not all have the shape of the first")
