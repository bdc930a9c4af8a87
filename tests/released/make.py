"""Record what a release writes and decodes: python tests/released/make.py CHECKOUT FOLDER

Run it with that release installed. What it has recorded is never made again.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import semcsi
from semcsi.data.sample import load_sample
from semcsi.radio.noise import add_noise

checkout, folder = map(Path, sys.argv[1:])
(folder / "snippets").mkdir(parents=True, exist_ok=True)
for page in (checkout / "README.md", *checkout.glob("docs/*.md")):
    blocks = re.findall(r"(?<!-->\n)```python\n((?s:.*?))```", page.read_text("utf-8"))
    if blocks:
        (folder / "snippets" / f"{page.stem.lower()}.txt").write_text("\n".join(blocks), "utf-8")


def command(*arguments):
    subprocess.run([sys.executable, "-m", "semcsi_console", *map(str, arguments)], check=True)


results = {}
with tempfile.TemporaryDirectory() as scratch:
    for model in ("default", "paper"):
        manifest, decoder = semcsi.Encoder(model).manifest, semcsi.Decoder(model)
        clean = load_sample().subset(4, seed=1).pilots(manifest.grid)
        pilots = add_noise(clean, 10.0, np.random.default_rng(0))
        for bits in (None, *manifest.bits):
            for kind, values, layout in (
                ("single", pilots[0], "3gpp"),
                ("batch", pilots, "sionna"),
            ):
                name = f"{model}-{bits or 'floats'}-{kind}"
                np.save(source := Path(scratch) / "pilots.npy", values)
                options = [
                    "--model",
                    model,
                    "--layout",
                    layout,
                    *(["--bits", bits] if bits else []),
                ]
                command("encode", source, *options, "-o", folder / f"{name}.json")
                feedback = semcsi.Feedback(**json.loads((folder / f"{name}.json").read_bytes()))
                results[f"{name}/beam"] = decoder.beam(feedback)
                results[f"{name}/rank"] = decoder.rank(feedback)
                results[f"{name}/precoder"] = decoder.precoder(feedback)
                # Enough of it to tell any change in scale, layout or timing.
                results[f"{name}/csi"] = decoder.csi(feedback, subcarriers="all")[..., ::7, ::51]
np.savez_compressed(folder / "decoded.npz", **results)
