"""From a trained model to a bundle's files."""

import io
import json
import logging
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from semcsi.errors import SemcsiError
from semcsi.feedback.bundle import Graph, load_graph
from semcsi.feedback.manifest import graph_file
from semcsi.radio.types import Array
from semcsi_training.algebra import unit_power
from semcsi_training.model import Link, Model

OPSET = 18
LARGE = 4096  # values in a tensor
TOLERANCE = 2e-3  # of the largest value in an output
# A near tie in a search can fall either way with the order of summation.
TIES_ALLOWED = 0.05


class Wrapped(nn.Module):
    """A function of a link, as the module that the exporter needs."""

    def __init__(self, link: Link, function: Callable[..., tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.link, self.function = link, function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.function(*inputs)


@dataclass(frozen=True)
class TorchGraph:
    """One of a bundle's graphs. Calling it runs PyTorch as a `Graph` runs ONNX."""

    module: Wrapped
    example: dict[str, Array]
    outputs: tuple[str, ...]

    def __call__(self, inputs: dict[str, Array]) -> list[Array]:
        with torch.no_grad():
            results = self.module(*(torch.from_numpy(inputs[name]) for name in self.example))
        return [result.numpy() for result in results]

    def to_onnx(self, name: str) -> bytes:
        for chatty in ("torch.onnx", "onnxscript"):
            logging.getLogger(chatty).setLevel(logging.ERROR)
        axes = tuple({0: "subcarrier" if n == "subcarriers" else "batch"} for n in self.example)
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                self.module.eval(),
                tuple(map(torch.from_numpy, self.example.values())),
                input_names=list(self.example),
                output_names=self.outputs,
                dynamic_shapes=(axes,),
                opset_version=OPSET,
                verbose=False,
            )
        assert program is not None
        proto = program.model_proto
        # The exporter's notes hold stack traces with the paths of this machine.
        graph = proto.graph
        _drop_idle_reshapes(graph)
        del graph.value_info[:]
        for part in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
            del part.metadata_props[:]
        _store_halves(graph)
        content: bytes = proto.SerializeToString()
        self.check(name, load_graph(content))
        return content

    def check(self, name: str, exported: Graph) -> None:
        """Refuse a graph that disagrees with PyTorch on the example."""
        for ours, theirs in zip(self(self.example), exported(self.example), strict=True):
            limit = TOLERANCE * np.abs(ours).max() if ours.dtype.kind == "f" else 0
            agree = (np.abs(ours - theirs) <= limit).reshape(len(ours), -1).all(axis=1)
            if np.sum(~agree) > np.ceil(TIES_ALLOWED * len(agree)):
                raise SemcsiError(
                    f"{name} differs from PyTorch for {np.sum(~agree)} of {len(agree)} samples"
                )


def round_weights(model: Model) -> None:
    """Round large weights to float16. That costs no accuracy, and halves the files."""
    for parameter in model.parameters():
        if parameter.numel() >= LARGE:
            parameter.data = parameter.data.half().float()


def _narrowed(values: Array) -> Array:
    """`values` as float16 where that loses nothing."""
    if values.dtype == np.float32 and values.size >= LARGE and np.abs(values).max() < 6e4:
        halves = values.astype(np.float16)
        return halves if np.array_equal(halves, values) else values
    return values


def _drop_idle_reshapes(graph: onnx.GraphProto) -> None:
    """For one sample, starting an operator takes longer than most of them run."""
    tails = {
        value.name: [dim.dim_value or None for dim in value.type.tensor_type.shape.dim[1:]]
        for value in (*graph.input, *graph.value_info)
        if value.type.tensor_type.shape.dim
    }
    same: dict[str, str] = {}
    for node in list(graph.node):
        node.input[:] = [same.get(name, name) for name in node.input]
        if node.op_type == "Reshape":
            before, after = (tails.get(name, [None]) for name in (node.input[0], node.output[0]))
            if before == after and None not in before:
                same[node.output[0]] = node.input[0]
                graph.node.remove(node)
    used = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(tensor)


def _store_halves(graph: onnx.GraphProto) -> None:
    """A runtime widens them once, when it loads the graph."""
    for tensor in graph.initializer:
        values, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if (halves := _narrowed(values)) is not values:
            tensor.CopyFrom(onnx.numpy_helper.from_array(halves, f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)


def graphs(model: Model, pilots: Array) -> dict[str, TorchGraph]:
    """Every graph by file name, with examples made from `pilots` [batch, antenna, pilot, 2]."""
    return {
        graph_file(role, bits): graph
        for bits, link in model.eval().links().items()
        for role, graph in _link_graphs(model, link, pilots)
    }


def _link_graphs(model: Model, link: Link, pilots: Array) -> Iterator[tuple[str, TorchGraph]]:
    grid, form = model.grid, "fields" if link.fields else "embedding"

    def encode(pilots: Tensor) -> tuple[Tensor, Tensor]:
        scaled, power_db = unit_power(pilots)
        return link.encode(scaled.reshape(-1, grid.antennas, 2 * grid.pilots)), power_db.reshape(-1)

    def csi(message: Tensor, subcarriers: Tensor) -> tuple[Tensor]:
        channel = link.csi(message, subcarriers)
        channel = channel * (2 * (channel * channel).mean((1, 2), keepdim=True)).rsqrt()
        return (torch.unflatten(channel, 2, (-1, 2)),)

    encoder = TorchGraph(Wrapped(link, encode), {"pilots": pilots}, (form, "power_db"))
    yield "encoder", encoder
    message = {form: encoder(encoder.example)[0]}
    tones = {"subcarriers": grid.pilot_subcarriers.astype(np.float32)}
    yield "csi", TorchGraph(Wrapped(link, csi), message | tones, ("csi",))
    yield "beam", TorchGraph(Wrapped(link, lambda m: (link.beam(m),)), message, ("beam",))
    yield "scores", TorchGraph(Wrapped(link, lambda m: (link.scores(m),)), message, ("scores",))
    if model.with_rank:
        rank = Wrapped(link, lambda m: (link.rank_logits(m).argmax(1) + 1,))
        yield "rank", TorchGraph(rank, message, ("rank",))


def payload_tables(model: Model) -> bytes:
    tables = {
        bits: {
            name: table.detach().double().round(decimals=4).tolist()
            for name, table in link.tables().items()
        }
        for bits, link in model.links().items()
        if bits is not None
    }
    return json.dumps(tables, separators=(",", ":")).encode()


def save_weights(model: Model) -> bytes:
    """For `--from`. As .npz, which opens without pickle."""
    stream = io.BytesIO()
    arrays: dict[str, Any] = {n: _narrowed(t.numpy()) for n, t in model.state_dict().items()}
    np.savez_compressed(stream, **arrays)
    return stream.getvalue()


def load_weights(model: Model, content: bytes) -> None:
    with np.load(io.BytesIO(content)) as stored:
        model.load_state_dict({name: torch.from_numpy(stored[name]) for name in stored})
