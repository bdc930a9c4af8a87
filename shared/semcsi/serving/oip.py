"""The routes of the Open Inference Protocol (V2), with Triton's config extension."""

from typing import Any

from fastapi import APIRouter, Depends

from semcsi.errors import InputError, ModelMismatchError, NotFoundError
from semcsi.serving.exchange import Deferred, Reply, Request
from semcsi.serving.service import ERRORS, Service
from semcsi.serving.tensors import (
    InferReply,
    InferRequest,
    OipModel,
    Parameters,
    read_call,
    write_outputs,
)


def add_models(service: Service, models: list[OipModel]) -> None:
    @service.get("/v2", tags=["v2"])
    async def server_metadata() -> dict[str, Any]:
        extensions = ["binary_tensor_data", "model_configuration", "parameters"]
        return {"name": "semcsi", "version": service.version, "extensions": extensions}

    for model in models:
        _add_model(service, model)


def _add_model(service: Service, model: OipModel) -> None:
    own, site_specific = service.manifest.model_id, service.manifest.site_specific
    inputs = [(name, "FP32", shape) for name, shape in model.inputs.items()]
    outputs = [(name, *spec) for name, spec in model.outputs.items()]
    common = {"name": model.name, "platform": "onnxruntime_onnx"}

    async def metadata() -> dict[str, Any]:
        return (
            common
            | {"versions": [own]}
            | {
                side: [{"name": n, "datatype": kind, "shape": shape} for n, kind, shape in tensors]
                for side, tensors in (("inputs", inputs), ("outputs", outputs))
            }
        )

    async def config() -> dict[str, Any]:
        sides: dict[str, list[dict[str, Any]]] = {
            side: [
                {"name": n, "data_type": f"TYPE_{kind}", "dims": dims} for n, kind, dims in tensors
            ]
            for side, tensors in (("input", inputs), ("output", outputs))
        }
        for tensor in sides["input"][1:]:
            tensor["optional"] = True
        return common | {"max_batch_size": 0} | sides

    async def ready() -> dict[str, Any]:
        return {"name": model.name, "ready": True}

    async def check_version(version: str) -> None:
        if version != own:
            raise NotFoundError(f"the only version of {model.name} is {own}")

    def infer(request: Request) -> Reply | Deferred:
        """Infer, by the Open Inference Protocol

        The model's version is its `model_id`. Binary tensors follow the JSON, whose length is
        then in `Inference-Header-Content-Length`.
        """
        call, tensors = read_call(request, model)
        parameters = call.parameters or Parameters()
        claimed = {request.version, parameters.model_id} - {None}
        if claimed - {own}:
            raise ModelMismatchError(
                f"this service has model {own!r}, not {(claimed - {own}).pop()!r:.40}"
            )
        if model.takes_feedback and not claimed:
            raise InputError("give the encoder's model_id, as the model version or as a parameter")
        layout = parameters.layout or (None if model.takes_feedback else "3gpp")
        about = {"layout": layout, "site_specific": site_specific}
        head = {"model_name": model.name, "model_version": own} | (
            {"id": call.id} if call.id else {}
        )

        def finish() -> Reply:
            stated = {"parameters": {name: value for name, value in about.items() if value}}
            return write_outputs(
                head | stated, model.run(tensors, parameters), model, call, parameters
            )

        return finish if model.is_long(tensors, parameters) else finish()

    name, values = next(iter(model.inputs)), model.example
    tensor = {
        "name": name,
        "shape": list(values.shape),
        "datatype": "FP32",
        "data": values.ravel().tolist(),
    }
    example = {"inputs": [tensor], "parameters": {"layout": "3gpp", "model_id": own}}
    in_path = {
        "name": "version",
        "in": "path",
        "required": True,
        "schema": {"type": "string"},
        "example": own,
    }
    router = APIRouter(tags=["v2"], responses=ERRORS)
    for suffix, endpoint in (("", metadata), ("/config", config), ("/ready", ready)):
        router.get(f"/v2/models/{model.name}{suffix}")(endpoint)
        versioned = f"/v2/models/{model.name}/versions/{{version}}{suffix}"
        router.get(versioned, dependencies=[Depends(check_version)])(endpoint)
    service.include_router(router)
    for suffix, parameters in (("", ()), ("/versions/{version}", (in_path,))):
        service.add_inference(
            f"/v2/models/{model.name}{suffix}/infer",
            infer,
            body=InferRequest,
            example=example,
            reply=InferReply,
            parameters=parameters,
            binary_reply=True,
        )
