"""Record thousands of a release's payloads: python tests/released/make_payloads.py FOLDER

Run it with that release installed. What it has recorded is never made again.
"""

import json
import lzma
import sys
from itertools import product
from pathlib import Path

import numpy as np

import semcsi
from semcsi.data.sample import load_sample
from semcsi.data.uma_sample import load_uma_sample
from semcsi.radio.noise import add_noise

USERS, BUNDLE_USERS = 24, 2000
ARRAYS = [(8, 2, "3gpp", 52), (4, 2, "sionna", 106), (2, 1, "deepmimo", 30), (8, 2, "3gpp", 152)]
SCHEMES = [
    *({"bits": bits} for bits in (16, 61, 128, 700)),
    *({"scheme": "etype2", "combination": number} for number in (1, 4, 6, 8)),
    *({"scheme": "type1", "subband": subband} for subband in (3, 4, 8, 16)),
]


def imprint(values):
    """One complex number for each sample, as a pair, which any change of its entries moves."""
    flat = np.reshape(values, (len(values), -1)).astype(complex)
    chirp = np.exp(1j * np.arange(flat.shape[1]) ** 2)
    product = flat @ chirp / np.linalg.norm(flat, axis=1)
    return np.stack([product.real, product.imag], axis=1)


def reports():
    users = load_uma_sample().first(12 * USERS).array().reshape(12, USERS, 4, 2, 8, 2, 52)
    cases = product(ARRAYS, SCHEMES, (1, 2, 3, 4, "auto"), ("rate", "sgcs"))
    for case, ((columns, rows, layout, tones), scheme, rank, objective) in enumerate(cases):
        channel = users[case % 12, :, :, :, :columns, :rows].reshape(USERS, 4, -1, 52)
        channel = channel[..., np.arange(tones) * 52 // tones]
        fields = {"columns": columns, "rows": rows, "layout": layout, "tones": tones}
        try:
            config = semcsi.ReportConfig(**fields, **scheme, rank=rank, objective=objective)
            report = semcsi.report(channel, config, noise_power=np.geomspace(0.01, 10, USERS))
        except semcsi.InputError:  # the standard does not allow it
            continue
        content = report.to_json()
        if rank != "auto":  # the CQI would take most of the file
            content = {name: content[name] for name in ("format", "config", "payload")}
        yield {"report": content, "precoders": imprint(semcsi.precoders(report)).round(4).tolist()}


def feedback():
    for model in ("default", "paper"):
        encoder, decoder = semcsi.Encoder(model), semcsi.Decoder(model)
        sizes = encoder.manifest.bits
        clean = load_sample().subset(BUNDLE_USERS // len(sizes), 2).pilots(encoder.manifest.grid)
        pilots = add_noise(clean, 10.0, np.random.default_rng(0))
        for bits in sizes:
            made = encoder.encode(pilots, bits=bits)
            yield {
                "model": model,
                "feedback": {"model_id": made.model_id, "layout": "3gpp", "payload": made.payload},
                "beam": decoder.beam(made).tolist(),
                "csi": imprint(decoder.csi(made)).round(3).tolist(),
            }


if __name__ == "__main__":
    for kind in (reports, feedback):
        text = json.dumps(list(kind()), separators=(",", ":"))
        Path(sys.argv[1], f"{kind.__name__}.json.xz").write_bytes(lzma.compress(text.encode()))
