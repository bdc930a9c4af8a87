"""semcsi and its peers behind one interface, each at the settings that might be its fastest.

A peer runs the bundle's ONNX files with no checks, and with no metrics or logs where it can.
"""

import base64
import json
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import orjson

from benchmarks.speed import harness
from benchmarks.speed.harness import BINARY, HERE, Post, free_port
from semcsi.feedback.bundle import Bundle

RUNTIMES = HERE / "runtimes"
INFER = "/v2/models/model/infer"
EXAMPLES = {"encoder": harness.pilots(1), "beam": np.ones((1, 8), np.float32)}


def program(peer, name="python"):
    return HERE.parents[1] / f".venv-{peer}" / "bin" / name


def onnx_file(model, graph):
    return (Bundle.open(model).folder / f"{graph}.onnx").resolve()


class Semcsi:
    settings = ("as shipped",)

    def start(self, model, graph, _):
        return harness.semcsi("ue" if graph == "encoder" else "gnb", "--model", model)

    def post(self, pilots):
        return Post.binary("/v1/encode", pilots)

    def pass_on(self, reply):
        return Post("/v1/beam", reply)

    def beam(self, reply):
        return orjson.loads(reply)["beam"][0]


class Mosec:
    settings = ("no batching", "batches of 8", "batches of 16")

    def start(self, model, graph, setting):
        port, batch = free_port(), 1 if setting == "no batching" else int(setting.split()[-1])
        command = [program("mosec"), RUNTIMES / "on_mosec.py", "--address", "127.0.0.1"]
        command += ["--port", port, "--log-level", "error"]
        env = {"ONNX_FILE": onnx_file(model, graph), "BATCH": batch}
        return harness.server(command, port, self.post(EXAMPLES[graph]), env=env)

    def post(self, values):
        return Post("/inference", values.tobytes(), (("content-type", BINARY),))

    def pass_on(self, reply):
        return self.post(np.array(orjson.loads(reply)[0], np.float32))

    def beam(self, reply):
        return orjson.loads(reply)[0][0]


class Triton:
    settings = ("no wait for a batch", "1 ms wait for a batch")

    def start(self, model, graph, setting):
        port = free_port()
        env = {"ONNX_FILE": onnx_file(model, graph), "PORT": port}
        env["DELAY_US"] = 0 if setting.startswith("no") else 1000
        # Its backend needs the libpython of its own environment.
        ask = [program("triton"), "-c", "import sysconfig as s; print(s.get_config_var('LIBDIR'))"]
        env["LD_LIBRARY_PATH"] = subprocess.check_output(ask, text=True).strip()
        command = [program("triton"), RUNTIMES / "on_triton.py"]
        return harness.server(command, port, self.post(EXAMPLES[graph]), env=env)

    def post(self, values):
        shape = len(values), values[0].nbytes // 4
        tensor = {"name": "values", "datatype": "FP32", "shape": shape}
        tensor["parameters"] = {"binary_data_size": values.nbytes}
        head = orjson.dumps({"inputs": [tensor]})
        length = ("Inference-Header-Content-Length", len(head))
        return Post(INFER, head + values.tobytes(), (("content-type", BINARY), length))

    def pass_on(self, reply):
        outputs = orjson.loads(reply)["outputs"]
        data = next(output["data"] for output in outputs if output["name"] == "embedding")
        return self.post(np.array([data], np.float32))

    def beam(self, reply):
        return orjson.loads(reply)["outputs"][0]["data"][0]


class MLServer:
    settings = ("no batching", "batches of 8")

    @contextmanager
    def start(self, model, graph, setting):
        port = free_port()
        settings = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port()}
        settings |= {"parallel_workers": 0, "gzip_enabled": False}
        settings |= {"metrics_endpoint": None, "debug": False}
        served = {"name": "model", "implementation": "on_mlserver.OnnxModel"}
        served["parameters"] = {"uri": str(onnx_file(model, graph))}
        if setting != "no batching":
            served |= {"max_batch_size": 8, "max_batch_time": 0.001}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "settings.json").write_text(json.dumps(settings), "utf-8")
            Path(folder, "model-settings.json").write_text(json.dumps(served), "utf-8")
            command = [program("mlserver", "mlserver"), "start", folder]
            probe, env = self.post(EXAMPLES[graph]), {"PYTHONPATH": RUNTIMES}
            with harness.server(command, port, probe, env=env, cwd=folder) as running:
                yield running

    def post(self, values):
        """Base64 is its fastest way to take many floats."""
        data = [base64.b64encode(values.tobytes()).decode()]
        tensor = {"name": "values", "shape": [1], "datatype": "BYTES", "data": data}
        return Post(INFER, orjson.dumps({"inputs": [tensor]}))

    def pass_on(self, reply):
        return Post(INFER, orjson.dumps({"inputs": orjson.loads(reply)["outputs"][:1]}))

    beam = Triton.beam


SERVERS = {"semcsi": Semcsi(), "mosec": Mosec(), "Triton": Triton(), "MLServer": MLServer()}
