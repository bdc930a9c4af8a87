"""Serves an ONNX file from MLServer, with no checks. Runs in MLServer's own environment."""

import base64

import numpy as np
from graph import Graph
from mlserver import MLModel
from mlserver.types import InferenceResponse, ResponseOutput


class OnnxModel(MLModel):
    async def load(self):
        self.graph = Graph(self.settings.parameters.uri)
        return True

    async def predict(self, payload):
        tensor = payload.inputs[0]
        if tensor.datatype == "BYTES":  # base64, its fastest way to take many floats
            values = np.frombuffer(b"".join(map(base64.b64decode, tensor.data.root)), np.float32)
        else:
            values = np.array(tensor.data.root, np.float32)
        outputs = [
            ResponseOutput(
                name=name,
                shape=list(result.shape),
                datatype="FP32" if result.dtype == np.float32 else "INT64",
                data=result.ravel().tolist(),
            )
            for name, result in zip(self.graph.names, self.graph(values), strict=True)
        ]
        return InferenceResponse(model_name=self.name, outputs=outputs)
