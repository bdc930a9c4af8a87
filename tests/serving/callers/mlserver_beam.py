"""Prints what MLServer's codecs get for a file of pilots. It runs in MLServer's own environment."""

import json
import sys
from urllib.request import urlopen

import numpy as np
from mlserver.codecs import NumpyCodec, StringCodec
from mlserver.types import InferenceRequest, InferenceResponse, Parameters

ue, gnb, file = sys.argv[1:]


def infer(url, model, inputs, **parameters):
    request = InferenceRequest(
        inputs=inputs, parameters=Parameters(content_type="np", **parameters)
    )
    with urlopen(
        f"{url}/v2/models/{model}/infer", json.dumps(request.model_dump()).encode()
    ) as got:
        reply = InferenceResponse.model_validate_json(got.read())
    return {output.name: output for output in reply.outputs}, reply.model_version


pilots = [NumpyCodec.encode_input("pilots", np.fromfile(file, np.float32).reshape(1, 64, 43, 2))]
floats, model_id = infer(ue, "encoder", pilots)
payload = StringCodec.decode_output(infer(ue, "encoder", pilots, bits=32)[0]["payload"])
for inputs in (
    [NumpyCodec.encode_input(name, NumpyCodec.decode_output(out)) for name, out in floats.items()],
    [StringCodec.encode_input("payload", payload, use_bytes=False)],
):
    beam = infer(gnb, "beam", inputs, model_id=model_id)[0]["beam"]
    print(json.dumps({"beam": NumpyCodec.decode_output(beam).item()}))
