"""Operations as models of the Open Inference Protocol (V2), with Triton's config extension."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from fastapi import APIRouter, Depends

from semcsi.api import wire
from semcsi.api.limits import check_batch
from semcsi.errors import InputError, ModelMismatchError, NotFoundError, ShapeError
from semcsi.radio.types import Array, as_pairs
from semcsi.serving.exchange import Head, Operation, Reader, Reply, Route, Writer
from semcsi.serving.jobs import Fields, Job
from semcsi.serving.parsing import unnested
from semcsi.serving.service import ERRORS, Service
from semcsi.serving.tensors import InferReply, InferRequest, read_call, write_outputs

# Triton's and MLServer's clients send these, and there is nothing here for them to act on.
IGNORED = ("priority", "timeout", "content_type", "headers")
OBJECT_TENSORS = ("indices",)  # each sample is a JSON object, as text
Specs = dict[str, tuple[str, list[int]]]
REALS, COUNTS, STRINGS = ("FP32", [-1]), ("INT64", [-1]), ("BYTES", [-1])
COMPLEX_4D = "FP32", [-1, -1, -1, -1, 2]
CQI: Specs = {"cqi": COUNTS, "subband_cqi": ("INT64", [-1, -1])}
REPORT: Specs = {"payload": STRINGS, "bits": COUNTS, "rank": COUNTS} | CQI


@dataclass(frozen=True)
class V2Model:
    """Which of an operation's fields are tensors. All others travel as `parameters`.

    A tensor has a datatype and a shape, in which −1 is any length and the batch comes first.
    """

    name: str
    operation: Operation
    inputs: Specs
    outputs: Specs
    preset: Fields = field(default_factory=dict)
    """Fields of the request that this model implies."""


def add_models(service: Service, models: list[V2Model]) -> None:
    @service.get("/v2", tags=["v2"])
    async def server_metadata() -> Fields:
        extensions = ["binary_tensor_data", "model_configuration", "parameters"]
        return {"name": "semcsi", "version": service.version, "extensions": extensions}

    version = service.manifest.model_id
    in_path = {"name": "version", "in": "path", "required": True, "example": version}
    in_path |= {"description": "The `model_id`.", "schema": {"type": "string"}}
    for model in models:
        service.include_router(_metadata_routes(model, version))
        reader = partial(_reader, model, version)
        for suffix, parameters in (("", []), ("/versions/{version}", [in_path])):
            path = f"/v2/models/{model.name}{suffix}/infer"
            service.add_inference(
                Route(path, model.operation, reader),
                bodies=[InferRequest],
                example=_example(model),
                reply=InferReply,
                parameters=parameters,
                binary_reply=True,
                description="By the Open Inference Protocol. Binary tensors follow the JSON, whose "
                "length is then in `Inference-Header-Content-Length`.",
            )


def _metadata_routes(model: V2Model, own: str) -> APIRouter:
    common = {"name": model.name, "platform": "onnxruntime_onnx"}

    async def metadata() -> Fields:
        inputs, outputs = (
            [{"name": n, "datatype": kind, "shape": shape} for n, (kind, shape) in specs.items()]
            for specs in (model.inputs, model.outputs)
        )
        return common | {"versions": [own], "inputs": inputs, "outputs": outputs}

    async def config() -> Fields:
        def tensor(name: str, kind: str, dims: list[int]) -> Fields:
            kind = "STRING" if kind == "BYTES" else kind
            return {"name": name, "data_type": f"TYPE_{kind}", "dims": dims}

        fields = model.operation.request.model_fields
        inputs = [
            tensor(name, *spec) | {"optional": not fields[name].is_required()}
            for name, spec in model.inputs.items()
        ]
        outputs = [tensor(name, *spec) for name, spec in model.outputs.items()]
        return common | {"max_batch_size": 0, "input": inputs, "output": outputs}

    async def ready() -> Fields:
        return {"name": model.name, "ready": True}

    async def check_version(version: str) -> None:
        if version != own:
            raise NotFoundError(f"the only version of {model.name} is {own}")

    router = APIRouter(prefix=f"/v2/models/{model.name}", tags=["v2"], responses=ERRORS)
    for suffix, endpoint in (("", metadata), ("/config", config), ("/ready", ready)):
        router.get(suffix)(endpoint)
        router.get(f"/versions/{{version}}{suffix}", dependencies=[Depends(check_version)])(
            endpoint
        )
    return router


def _reader(model: V2Model, own: str, head: Head) -> Reader:
    return partial(_read, model, own, head)


def _read(model: V2Model, own: str, head: Head, body: bytes) -> tuple[Job, Writer]:
    call, inputs = read_call(head, body)
    fields = {k: unnested(v) for k, v in (call.parameters or {}).items() if k not in IGNORED}
    if model.operation.for_reports and wire.is_report(fields):
        raise InputError(f"{model.name} is for a bundle's feedback; for a report, ask `channel`")
    for name, value in model.preset.items():
        if fields.setdefault(name, value) != value:
            raise InputError(f"`{name}` would change this model's outputs; ask another model")
    binary = fields.pop("binary_data_output", False) is True
    claimed = [v for v in (head.version, fields.pop("model_id", None)) if v is not None]
    for version in claimed:
        if version != own:
            raise ModelMismatchError(f"this service has model {own!r}, not {version!r:.40}")
    if "model_id" in model.operation.request.model_fields:
        if not claimed:
            raise InputError("give the encoder's model_id, as the model version or as a parameter")
        fields["model_id"] = own

    for tensor, values in zip(call.inputs, inputs, strict=True):
        if tensor.name not in model.inputs or tensor.name in fields:
            raise InputError(
                f"input {tensor.name!r:.40} is unknown or repeated; "
                f"{model.name} takes {', '.join(model.inputs)}"
            )
        fields[tensor.name] = _field(model, tensor.name, tensor.datatype, values)
    for index, name in enumerate(model.operation.arrays):
        if (index == 0 or name in fields) and not isinstance(fields.get(name), np.ndarray):
            raise InputError(f"{model.name} needs the input {name}")

    wanted = {o.name: o.parameters and o.parameters.binary_data for o in call.outputs or ()}
    if len(wanted) != len(call.outputs or ()) or not wanted.keys() <= model.outputs.keys():
        raise InputError(f"`outputs` may name each of {', '.join(model.outputs)} once")

    def write(result: Fields, _: int) -> Reply:
        tensors = []
        for name in wanted or [name for name in model.outputs if name in result]:
            if name not in result:
                raise InputError(f"with these parameters {model.name} gives no {name}")
            kind, shape = model.outputs[name]
            as_bytes = binary if wanted.get(name) is None else bool(wanted[name])
            tensors.append((name, kind, _tensor(result[name], len(shape)), as_bytes))
        about = {"model_name": model.name, "model_version": own}
        about |= {"id": call.id} if call.id else {}
        return write_outputs(about | {"parameters": _parameters(result, model.outputs)}, tensors)

    return model.operation.job(fields), write


def _field(model: V2Model, name: str, datatype: str, values: Array) -> object:
    """An input as REST would have it."""
    kind, shape = model.inputs[name]
    if datatype.replace("FP64", "FP32") != kind:
        raise InputError(f"{name} must be {kind}")
    if name in model.operation.arrays:
        return values
    if values.shape[len(shape) :] == (1,):  # MLServer's codecs make a column of each list
        values = values[..., 0]
    if values.ndim != len(shape):
        expected = ", ".join(map(str, ["batch", *shape[1:]]))
        raise ShapeError(f"{name} has shape {list(values.shape)}, not [{expected}]")
    check_batch(len(values))
    if name in OBJECT_TENSORS:
        return [unnested(text) for text in values.tolist()]
    return values.tolist()


def _tensor(value: object, axes: int) -> Array:
    """A field of a reply, with exactly one batch axis and with complex numbers as pairs."""
    values = np.asarray(value)
    if values.dtype == object:
        values = np.array([wire.dumps(entry).decode() for entry in values.flat])
    values = as_pairs(values) if values.dtype.kind == "c" else values
    return values.reshape(-1, *values.shape[values.ndim - axes + 1 :])


def _parameters(fields: Fields, tensors: Specs) -> Fields:
    """The fields that are no tensors. Parameters cannot nest, so a configuration is spread out."""
    kinds = str, int, tuple
    plain = {k: v for k, v in fields.items() if k not in tensors and isinstance(v, kinds)}
    return {
        name: wire.dumps(value).decode() if isinstance(value, tuple | list | dict) else value
        for name, value in (plain | fields.get("config", {})).items()
    }


def _example(model: V2Model) -> Fields:
    fields, inputs = model.operation.example, []
    for name, (kind, shape) in model.inputs.items():
        if name in fields:
            values = _tensor(fields[name], len(shape))
            inputs.append(
                {"name": name, "shape": values.shape, "datatype": kind, "data": values.ravel()}
            )
    return {"inputs": inputs, "parameters": _parameters(fields, model.inputs)}
