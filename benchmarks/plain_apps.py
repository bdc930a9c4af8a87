"""Two yardsticks: an ASGI app that does nothing, and the FastAPI route that one writes first."""

import os

import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

from semcsi.feedback.bundle import Bundle


async def empty(scope, receive, send):
    if scope["type"] == "http":
        while (await receive()).get("more_body"):
            pass
        await send(
            {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"2")]}
        )
        await send({"type": "http.response.body", "body": b"{}"})


class Pilots(BaseModel):
    real: list[list[float]]
    imag: list[list[float]]


class Request(BaseModel):
    pilots: Pilots


plain = FastAPI()
encoder = Bundle.open(os.environ["SEMCSI_MODEL"]).graph("encoder.onnx")


@plain.get("/readyz")
async def ready():
    return {}


@plain.post("/v1/encode")
async def encode(request: Request):
    pilots = np.stack([request.pilots.real, request.pilots.imag], axis=-1).astype(np.float32)
    embedding, power_db = encoder({"pilots": pilots[None]})
    return {"embedding": embedding[0].tolist(), "power_db": float(power_db[0])}
