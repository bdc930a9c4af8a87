"""The manual's recipe for CsiNet's files, on a file whose channel is known."""

import re

import numpy as np
import scipy.io

from support import ROOT


def test_one_angle_and_delay_becomes_a_plane_wave(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = np.full((1, 2048), 0.5)
    stored[0, 5 * 32 + 3] += 0.3
    stored[0, 1024 + 5 * 32 + 3] -= 0.4
    scipy.io.savemat("DATA_Htestin.mat", {"HT": stored})
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/files.md").read_text("utf-8"), re.S)
    (recipe,) = (block for block in blocks if "DATA_Htestin" in block)
    exec(recipe, names := {})
    turns = np.subtract.outer(5 * np.arange(32) / 32, 3 * np.arange(128) / 128)
    expected = (0.3 - 0.4j) / np.sqrt(32 * 128) * np.exp(2j * np.pi * turns)
    np.testing.assert_allclose(names["h"], expected[None, None], atol=1e-9)
    assert names["nmse_db"] < -40
