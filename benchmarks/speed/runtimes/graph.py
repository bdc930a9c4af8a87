"""An ONNX file on one thread, as every peer runs it. It needs only ONNX Runtime and NumPy."""

import numpy as np
import onnxruntime

SLICE = 16  # as in semcsi, since more samples no longer fit in the cache


class Graph:
    def __init__(self, file):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(file, options)
        self.input, self.outputs = self.session.get_inputs()[0], self.session.get_outputs()
        self.names = [output.name for output in self.outputs]
        self.name, self.shape = self.input.name, (-1, *self.input.shape[1:])

    def __call__(self, values):
        values, run = values.reshape(self.shape), self.session.run
        if len(values) <= SLICE:
            return run(self.names, {self.name: values})
        starts = range(0, len(values), SLICE)
        parts = [run(self.names, {self.name: values[i : i + SLICE]}) for i in starts]
        return [np.concatenate(output) for output in zip(*parts, strict=True)]
