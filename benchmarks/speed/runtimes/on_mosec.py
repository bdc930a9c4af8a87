"""Serves an ONNX file from mosec, with no checks. Runs in mosec's own environment."""

import os

import numpy as np
import orjson
from graph import Graph
from mosec import Server, Worker


class OnnxWorker(Worker):
    def __init__(self):
        self.graph = Graph(os.environ["ONNX_FILE"])

    def deserialize(self, data):
        return data

    def forward(self, data):
        if self.max_batch_size == 1:
            return self.graph(np.frombuffer(data, np.float32))
        outputs = self.graph(np.frombuffer(b"".join(data), np.float32))
        return [[output[i : i + 1] for output in outputs] for i in range(len(data))]

    def serialize(self, data):
        return orjson.dumps(data, option=orjson.OPT_SERIALIZE_NUMPY)


if __name__ == "__main__":
    server = Server()
    server.append_worker(OnnxWorker, max_batch_size=int(os.environ["BATCH"]), max_wait_time=1)
    server.run()
