"""Record a checkpoint of a release: python tests/training/checkpoints/make.py FILE.pt.xz

Run it with that release installed. The networks start from a pattern, so that the file is small.
"""

import lzma
import sys
import tempfile
from pathlib import Path

import torch

from semcsi_console.cli import main
from semcsi_training import loop

RUN = "--scenario clusters --users 100 --columns 8 --rows 4 --subcarriers 96 --epochs 2"


def patterned(layer):
    for parameter in layer.parameters():
        values = (torch.arange(parameter.numel()) % 7 - 3) / 64
        parameter.data = values.reshape(parameter.shape)


def stop_after_an_epoch(text):
    if text.startswith("Epoch"):
        raise KeyboardInterrupt


torch.nn.Linear.reset_parameters = patterned
loop.console.print = stop_after_an_epoch
with tempfile.TemporaryDirectory() as folder:
    try:
        main(["train", *RUN.split(), "--out", folder])
    finally:
        content = (Path(folder) / "checkpoint.pt").read_bytes()
        Path(sys.argv[1]).write_bytes(lzma.compress(content, preset=9))
