"""Prints what KServe's client gets for a file of pilots. It runs in KServe's own environment."""

import asyncio
import json
import sys

import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig


async def main(ue, gnb, file):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))

    async def infer(url, model, name, values, binary, **parameters):
        tensor = InferInput(name, list(values.shape), "FP32")
        tensor.set_data_from_numpy(values, binary_data=binary)
        request = InferRequest(model, [tensor], parameters=parameters)
        return await client.infer(url, request, model_name=model)

    assert await client.is_server_live(ue) is True
    assert await client.is_server_ready(gnb) is True
    assert await client.is_model_ready(gnb, "beam")
    pilots = np.fromfile(file, np.float32).reshape(1, 64, 43, 2)
    for binary in (False, True):
        sent = await infer(ue, "encoder", "pilots", pilots, binary)
        embedding = sent.get_output_by_name("embedding").as_numpy()
        reply = await infer(gnb, "beam", "embedding", embedding, binary, **sent.parameters)
        print(json.dumps({"beam": reply.get_output_by_name("beam").as_numpy().item()}))


asyncio.run(main(*sys.argv[1:]))
