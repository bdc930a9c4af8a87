"""Requests and replies of the Open Inference Protocol, with JSON or binary tensors."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import simdjson
from pydantic import Field

from semcsi.api import wire
from semcsi.api.schemas import Schema, validate
from semcsi.errors import InputError, MalformedError, ShapeError
from semcsi.radio.layout import Layout
from semcsi.radio.types import Array
from semcsi.serving.exchange import BINARY_TYPE, Reply, Request, json_reply

HEADER_LENGTH = b"inference-header-content-length"
DTYPES = {"FP32": "<f4", "FP64": "<f8", "INT64": "<i8"}


class Parameters(Schema):
    layout: Layout | None = None
    model_id: str | None = Field(default=None, description="In place of the version in the URL.")
    axes: str | None = None
    subcarriers: Literal["pilots", "all"] = "pilots"
    binary_data_output: bool = False
    # Triton's clients may send these. There is no queue for them to act on.
    priority: int | None = None
    timeout: int | None = None


class TensorParameters(Schema):
    binary_data_size: int | None = Field(default=None, ge=0)
    binary_data: bool | None = None


class Tensor(Schema):
    name: str
    shape: list[Annotated[int, Field(ge=0)]] = Field(max_length=wire.MAX_AXES)
    datatype: Literal["FP32", "FP64", "INT64"]
    parameters: TensorParameters | None = None
    data: Any = None


class Wanted(Schema):
    name: str
    parameters: TensorParameters | None = None


class InferRequest(Schema):
    id: str | None = None
    parameters: Parameters | None = None
    inputs: list[Tensor]
    outputs: list[Wanted] | None = None


class InferReply(Schema):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, Any]
    outputs: list[Tensor]


Tensors = dict[str, Array]


@dataclass(frozen=True)
class OipModel:
    """Tensors are named with their shapes, in which −1 is any length."""

    name: str
    inputs: dict[str, list[int]]
    """Only the first is required."""
    outputs: dict[str, tuple[str, list[int]]]
    run: Callable[[Tensors, Parameters], Tensors]
    example: Array
    takes_feedback: bool = False
    """Then `model_id` is required, and `layout` has no default."""
    is_long: Callable[[Tensors, Parameters], bool] = lambda *_: False


def read_call(request: Request, model: OipModel) -> tuple[InferRequest, Tensors]:
    if request.query:
        raise InputError("this route takes its options in `parameters`, not in the query")
    stated = request.headers.get(HEADER_LENGTH, b"%d" % len(request.body))
    if not stated.isdigit() or len(stated) > 12 or int(stated) > len(request.body):
        raise MalformedError("Inference-Header-Content-Length must be the length of the JSON part")
    offset = int(stated)
    fields = wire.fields_of(wire.parse_lazily(request.body[:offset]), "the request", lazy="inputs")
    listed = fields.get("inputs")
    if not isinstance(listed, simdjson.Array) or not 1 <= len(listed) <= len(model.inputs):
        raise InputError(
            f"`inputs` must list the tensors of {model.name}: {', '.join(model.inputs)}"
        )
    fields["inputs"] = [wire.fields_of(node, "an input", lazy="data") for node in listed]
    call = validate(InferRequest, fields)

    tensors: Tensors = {}
    for tensor in call.inputs:
        if tensor.name not in model.inputs or tensor.name in tensors:
            raise InputError(
                f"input {tensor.name!r:.40} is unknown or repeated; "
                f"{model.name} takes {', '.join(model.inputs)}"
            )
        if tensor.datatype == "INT64":
            raise InputError(f"{tensor.name} must be FP32")
        shape, size = tuple(tensor.shape), tensor.parameters and tensor.parameters.binary_data_size
        if isinstance(size, int):
            raw = memoryview(request.body)[offset : offset + size]
            values, offset = wire.read_binary(raw, shape, DTYPES[tensor.datatype]), offset + size
        else:
            values = wire.read_numbers(tensor.data, f"the data of {tensor.name}")
            if values.shape not in (shape, (math.prod(shape),)):
                raise ShapeError(
                    f"{tensor.name} has shape {tensor.shape}, but its data {list(values.shape)}"
                )
        tensors[tensor.name] = values.reshape(shape)
    if offset != len(request.body):
        raise MalformedError(
            f"the body has {len(request.body)} bytes, but its tensors end at {offset}"
        )
    if (required := next(iter(model.inputs))) not in tensors:
        raise InputError(f"{model.name} needs the input {required}")
    for output in call.outputs or ():
        if output.name not in model.outputs:
            raise InputError(
                f"{model.name} has no output {output.name!r:.40}; it has {', '.join(model.outputs)}"
            )
    if len({output.name for output in call.outputs or ()}) != len(call.outputs or ()):
        raise InputError("`outputs` names the same tensor twice")
    return call, tensors


def write_outputs(
    head: dict[str, Any],
    results: Tensors,
    model: OipModel,
    call: InferRequest,
    parameters: Parameters,
) -> Reply:
    wanted = {o.name: o.parameters and o.parameters.binary_data for o in call.outputs or ()}
    outputs, raw = [], []
    for name, binary in (wanted or dict.fromkeys(results)).items():
        kind = model.outputs[name][0]
        values = np.ascontiguousarray(results[name], DTYPES[kind])
        output: dict[str, Any] = {"name": name, "datatype": kind, "shape": values.shape}
        if parameters.binary_data_output if binary is None else binary:
            raw.append(values.data.cast("B"))
            output["parameters"] = {"binary_data_size": values.nbytes}
        else:
            output["data"] = values.ravel()
        outputs.append(output)
    reply = json_reply(head | {"outputs": outputs}, samples=len(values))
    if raw:
        reply.headers = [(HEADER_LENGTH, b"%d" % len(reply.parts[0]))]
        reply.parts, reply.content_type = [*reply.parts, *raw], BINARY_TYPE
    return reply
