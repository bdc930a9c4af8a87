import inspect
import json
import subprocess
import sys

import pytest

import semcsi
from support import run_json


def test_the_demo_runs_without_the_training_stack(tmp_path):
    """Each import of these fails, in the demo and in the services that it starts."""
    for name in ("torch", "onnx", "deepmimo", "scipy", "h5py", "matplotlib", "sionna"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})", "utf-8")
    settings = {"cwd": tmp_path, "capture_output": True, "text": True}
    command = [sys.executable, "-m", "semcsi_console"]
    demo = json.loads(
        subprocess.run(
            [*command, "demo", "--users", "200", "--json"], check=True, **settings
        ).stdout
    )
    top1 = {(row["method"], row["snr_db"]): row["top1"]["value"] for row in demo["rows"]}
    assert top1["default", 10] == top1["sweep", 10] > top1["paper", 10] > 75
    assert demo["end_to_end_ms"]["default"]["p50"] > 0
    failed = subprocess.run([*command, "train", "--out", "x"], **settings)
    assert failed.stderr.strip().endswith('pip install ".[train]"')
    failed = subprocess.run([*command, "evaluate", "--scenario", tmp_path], **settings)
    assert failed.stderr.strip().endswith("pip install --no-deps deepmimo")


@pytest.mark.parametrize("name", semcsi.__all__)
def test_editors_can_read_every_public_signature(name):
    """That fails if an annotation names what only the type checker imports."""
    if name == "simulate":
        pytest.importorskip("sionna")  # `make lowest` has none
    public = getattr(semcsi, name)
    members = vars(public).values() if inspect.isclass(public) else [public]
    for function in filter(inspect.isfunction, members):
        assert isinstance(inspect.signature(function), inspect.Signature)


def test_help_imports_nothing_heavy():
    script = (
        "import sys, semcsi_console.cli; print({'numpy', 'pydantic', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_options_come_from_variables(tmp_path, monkeypatch):
    for name, value in {
        "USERS": "7",
        "SNR": "0,5",
        "PAYLOADS": "false",
        "OUT": str(tmp_path),
    }.items():
        monkeypatch.setenv(f"SEMCSI_{name}", value)
    report = run_json("evaluate")
    assert (report["users"], len(report["rows"])) == (7, 8)
