"""Serves a semcsi ONNX file from MLServer, with no checks. Runs in MLServer's own environment."""

import base64

import numpy as np
import onnxruntime
from mlserver import MLModel
from mlserver.types import InferenceResponse, ResponseOutput


class OnnxModel(MLModel):
    async def load(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.settings.parameters.uri, options)
        self.input = self.session.get_inputs()[0]
        self.names = [output.name for output in self.session.get_outputs()]
        return True

    async def predict(self, payload):
        tensor = payload.inputs[0]
        if tensor.datatype == "BYTES":  # base64, its fastest way to take many floats
            values = np.frombuffer(b"".join(map(base64.b64decode, tensor.data.root)), np.float32)
        else:
            values = np.array(tensor.data.root, np.float32)
        feed = {self.input.name: values.reshape(-1, *self.input.shape[1:])}
        outputs = [
            ResponseOutput(
                name=name,
                shape=list(result.shape),
                datatype="FP32" if result.dtype == np.float32 else "INT64",
                data=result.ravel().tolist(),
            )
            for name, result in zip(self.names, self.session.run(self.names, feed), strict=True)
        ]
        return InferenceResponse(model_name=self.name, outputs=outputs)
