"""A model bundle: a folder of ONNX graphs and their manifest."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from pydantic import ValidationError

from semcsi.data.atomic import write_bytes
from semcsi.errors import BundleError, explain
from semcsi.feedback.manifest import FORMAT, Manifest
from semcsi.feedback.payload import PayloadFormat
from semcsi.radio.types import Array

SHIPPED = Path(__file__).parent / "bundles"
MANIFEST_FILE = "manifest.json"
Graph = Callable[[dict[str, Array]], list[Array]]


def load_graph(content: bytes) -> Graph:
    """An ONNX model on one thread: callers scale by processes, and idle threads would spin."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_cpu_mem_arena = False  # or each of many graphs would keep its own peak
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    outputs = [output.name for output in session.get_outputs()]
    return lambda inputs: session.run(outputs, inputs)


class Bundle:
    """Files are read, and checked, on first use; so either half may be deployed alone."""

    def __init__(self, manifest: Manifest, folder: Path, graphs: Mapping[str, Graph] = {}) -> None:
        self.manifest, self.folder, self._graphs = manifest, folder, dict(graphs)
        self.formats = {n: PayloadFormat(fields) for n, fields in manifest.payload_fields.items()}

    @classmethod
    def open(cls, model: BundleSource) -> Bundle:
        """Open a shipped bundle by name, or a folder."""
        if isinstance(model, Bundle):
            return model
        folder = _locate(model)
        path = folder / MANIFEST_FILE
        try:
            content = json.loads(path.read_bytes())
            if (version := content["format"]) != FORMAT:
                raise BundleError(f"{path} has format {version}; this semcsi reads format {FORMAT}")
            manifest = Manifest.model_validate(content)
        except OSError as error:
            raise BundleError(
                f"no bundle at {model}: cannot read {MANIFEST_FILE} ({error.strerror}); "
                f"give a bundle's folder, or one of {', '.join(shipped_names())}"
            ) from error
        except ValidationError as error:
            raise BundleError(f"{path} is damaged: {explain(error)}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise BundleError(f"{path} is damaged: {error!r}") from error
        if manifest.identities() != (manifest.model_id, manifest.decoder_id):
            raise BundleError(f"{path} is damaged: its contents do not match its ids")
        return cls(manifest, folder)

    def read(self, name: str) -> bytes:
        path = self.folder / name
        try:
            content = path.read_bytes()
        except OSError as error:
            raise BundleError(f"the bundle is damaged: {path}: {error.strerror}") from error
        if _checksum(content) != self.manifest.checksums.get(name):
            raise BundleError(f"the bundle is damaged: {path} does not match its checksum")
        return content

    def graph(self, name: str) -> Graph:
        if name not in self._graphs:
            self._graphs[name] = load_graph(self.read(name))
        return self._graphs[name]


BundleSource = str | Path | Bundle
"""A shipped bundle's name, a folder, or a bundle that is open."""


def seal(manifest: Manifest, files: Mapping[str, bytes]) -> Manifest:
    """`manifest` with the checksums and ids of `files`."""
    sealed = manifest.model_copy()
    sealed.checksums = {name: _checksum(content) for name, content in sorted(files.items())}
    sealed.model_id, sealed.decoder_id = sealed.identities()
    return sealed


def write_bundle(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """The manifest goes last: without one, a folder is not a bundle. A failure leaves no part."""
    files = {**files, MANIFEST_FILE: manifest.model_dump_json(indent=1).encode() + b"\n"}
    with ExitStack() as undo:
        for name, content in files.items():
            undo.callback((folder / name).unlink, missing_ok=True)
            write_bytes(folder / name, content)
        undo.pop_all()


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST_FILE}"))


def shipped_name(model_id: str) -> str | None:
    """The shipped bundle that reads feedback with this `model_id`, if there is one."""
    return next((n for n in shipped_names() if _shipped_id(n) == model_id), None)


def _shipped_id(name: str) -> str:
    return Bundle.open(SHIPPED / name).manifest.model_id


def _locate(model: str | Path) -> Path:
    if model not in shipped_names():
        return Path(model)
    shipped, local = SHIPPED / model, Path(model)
    if (local / MANIFEST_FILE).exists() and not local.samefile(shipped):
        raise BundleError(
            f"{model!r} is ambiguous: it names a shipped bundle and the one in this folder; "
            f"give ./{model} for yours, or {shipped} for the shipped one"
        )
    return shipped


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
