"""Serves an ONNX file from Triton, with no checks. Runs in PyTriton's own environment."""

import os

import numpy as np
from graph import Graph
from pytriton.decorators import batch
from pytriton.model_config import DynamicBatcher, ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

graph = Graph(os.environ["ONNX_FILE"])


@batch
def infer(values):
    return {
        name: output.reshape(len(values), -1)
        for name, output in zip(graph.names, graph(values), strict=True)
    }


if __name__ == "__main__":
    config = TritonConfig(
        http_address="127.0.0.1",
        http_port=int(os.environ["PORT"]),
        http_thread_count=1,
        allow_grpc=False,
        allow_metrics=False,
    )
    kinds = [np.float32 if "float" in output.type else np.int64 for output in graph.outputs]
    batcher = DynamicBatcher(max_queue_delay_microseconds=int(os.environ["DELAY_US"]))
    with Triton(config=config) as triton:
        triton.bind(
            "model",
            infer,
            inputs=[Tensor((-1,), np.float32, "values")],
            outputs=[Tensor((-1,), *pair) for pair in zip(kinds, graph.names, strict=True)],
            config=ModelConfig(max_batch_size=64, batcher=batcher),
        )
        triton.serve()
