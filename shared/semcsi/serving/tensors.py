"""The messages of the Open Inference Protocol (V2), whose tensors are JSON or binary."""

import math
import struct
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from semcsi.api import wire
from semcsi.errors import InputError, MalformedError, ShapeError
from semcsi.radio.types import Array
from semcsi.serving import parsing
from semcsi.serving.bodies import read_object
from semcsi.serving.exchange import BINARY_TYPE, Head, Reply, json_reply
from semcsi.serving.jobs import Fields
from semcsi.serving.schemas import Schema, validate

HEADER_LENGTH = b"inference-header-content-length"
DTYPES = {"FP32": "float32", "FP64": "float64", "INT64": "int64"}
LENGTH = struct.Struct("<I")  # comes before each string of a binary BYTES tensor


class TensorParameters(Schema):
    binary_data_size: int | None = Field(default=None, ge=0)
    binary_data: bool | None = None
    # MLServer's codecs add these.
    content_type: str | None = None
    headers: Any = None


class Tensor(Schema):
    name: str
    shape: list[Annotated[int, Field(ge=0)]] = Field(max_length=wire.MAX_AXES)
    datatype: Literal["FP32", "FP64", "INT64", "BYTES"]
    parameters: TensorParameters | None = None
    data: Any = None


class Wanted(Schema):
    name: str
    parameters: TensorParameters | None = None


class InferRequest(Schema):
    id: str | None = None
    model_name: str | None = Field(default=None, description="Ignored; the URL names the model.")
    parameters: Fields | None = Field(
        default=None, description="The options of the REST route, and `binary_data_output`."
    )
    inputs: list[Tensor] = Field(max_length=8, fail_fast=True)
    outputs: list[Wanted] | None = Field(default=None, max_length=8, fail_fast=True)


class InferReply(Schema):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: Fields
    outputs: list[Tensor]


def read_call(head: Head, body: bytes) -> tuple[InferRequest, list[Array]]:
    """The request, and the values of each of its inputs."""
    if head.query:
        raise InputError("this route takes its options in `parameters`, not in the query")
    stated = head.headers.get(HEADER_LENGTH, b"%d" % len(body))
    advice = "Inference-Header-Content-Length must state the length of the JSON before the tensors"
    if not stated.isdigit() or len(stated) > 12 or int(stated) > len(body):
        raise MalformedError(advice)
    offset, inputs = int(stated), []
    call = validate(InferRequest, read_object(body[:offset], advice, arrays=True))
    for tensor in call.inputs:
        size, raw = tensor.parameters and tensor.parameters.binary_data_size, None
        if isinstance(size, int):
            raw, offset = memoryview(body)[offset : offset + size], offset + size
        inputs.append(_values(tensor, raw))
    if offset != len(body):
        raise MalformedError(f"the body has {len(body)} bytes, but its tensors end at {offset}")
    return call, inputs


def _values(tensor: Tensor, raw: memoryview | None) -> Array:
    name, shape = tensor.name[:40], tuple(tensor.shape)
    if tensor.datatype == "BYTES":
        values = np.array(tensor.data if raw is None else _read_strings(raw), object)
    elif raw is None:
        values = parsing.as_numbers(tensor.data, f"the data of {name}")
    else:
        values = wire.read_binary(raw, shape, DTYPES[tensor.datatype])
    if not values.size or values.shape not in (shape, (math.prod(shape),)):
        raise ShapeError(f"{name} has shape {tensor.shape}, but its data {list(values.shape)}")
    return values.reshape(shape)


def _read_strings(raw: memoryview) -> list[str]:
    strings, end = [], 0
    while end + LENGTH.size <= len(raw) <= parsing.MAX_OTHER_BYTES:
        start = end + LENGTH.size
        end = start + LENGTH.unpack_from(raw, end)[0]
        strings.append(str(raw[start:end], "latin-1"))
    if end != len(raw):
        raise MalformedError("a binary BYTES tensor has each string after its length, in 4 bytes")
    return strings


def write_outputs(head: Fields, tensors: list[tuple[str, str, Array, bool]]) -> Reply:
    """`tensors` has the name, datatype and values of each output, and whether it goes as binary."""
    outputs, entries = [], 0
    raw: list[bytes | memoryview] = []
    for name, datatype, values, binary in tensors:
        output: Fields = {"name": name, "datatype": datatype, "shape": values.shape}
        flat = values.ravel().astype(DTYPES.get(datatype, object), copy=False)
        if not binary:
            output["data"], entries = flat, max(entries, flat.size // 2)
        else:
            raw.append(
                b"".join(LENGTH.pack(len(text)) + text.encode() for text in flat)
                if datatype == "BYTES"
                else flat.data.cast("B")
            )
            output["parameters"] = {"binary_data_size": len(raw[-1])}
        outputs.append(output)
    if not raw:
        return json_reply(head | {"outputs": outputs}, entries)
    text = wire.dumps(head | {"outputs": outputs})
    return Reply([text, *raw], BINARY_TYPE, b"%b: %d\r\n" % (HEADER_LENGTH, len(text)))
