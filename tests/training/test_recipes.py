"""A user's own network, through every command; and our encoder as a PyTorch module."""

from pathlib import Path

import numpy as np
import pytest
import torch

import semcsi
from semcsi.data.sample import load_sample
from semcsi.errors import InputError, UnsupportedError
from semcsi.radio.codebook import beam_powers
from semcsi_console.local import services
from semcsi_training import TorchBundle
from support import ROOT, match, refused, run_json

EXAMPLE = ROOT / "examples/autoencoder.py"
RECIPE = f"{EXAMPLE}:Autoencoder"
SMALL = "--columns", 4, "--rows", 2, "--subcarriers", 96, "--users", 1500


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("recipe") / "mine"
    run_json("train", "--recipe", RECIPE, *SMALL, "--embedding-size", 6, "--out", out)
    return out


@pytest.fixture(scope="module")
def small_pilots(trained):
    return load_sample().subset(40, 3).pilots(semcsi.Encoder(trained).manifest.grid)


def test_the_docs_show_the_example_and_it_is_short():
    code = EXAMPLE.read_text("utf-8")
    assert len(code.splitlines()) < 30
    assert code in (ROOT / "docs/extending.md").read_text("utf-8")


def test_an_autoencoder_gets_beams_subcarriers_and_a_rank(trained, small_pilots):
    encoder, decoder = semcsi.Encoder(trained), semcsi.Decoder(trained)
    manifest, feedback = encoder.manifest, encoder.encode(small_pilots)
    assert (manifest.recipe, manifest.site_specific) == ("autoencoder.py:Autoencoder", True)
    csi = decoder.csi(at_unit_power(feedback))
    assert (decoder.beam(feedback) == beam_powers(csi, manifest.grid).argmax(1)).all()
    everywhere = decoder.csi(feedback, subcarriers="all")
    assert all(match(a[:, ::12], b) > 0.9999 for a, b in zip(everywhere, csi, strict=True))
    assert set(decoder.rank(feedback)) <= {1, 2, 3, 4}


def at_unit_power(feedback):
    return semcsi.Feedback(feedback.model_id, "3gpp", embedding=feedback.embedding)


def test_it_is_served_evaluated_and_load_tested(trained, tmp_path):
    with services(str(trained)) as (ue, gnb):
        urls = "--ue-url", ue, "--gnb-url", gnb
        options = "--snr", 10, "--users", 200, "--no-payloads", "--no-figures", "--out", tmp_path
        rows = run_json("evaluate", *urls, "--model", trained, *options)["rows"]
        load = run_json("loadtest", *urls, "--duration", 0.3, "--rate", 50)
    sgcs = {row["method"]: row["sgcs"]["value"] for row in rows}
    assert sgcs["services"] == sgcs["mine"] > sgcs["commonest"] + 0.2
    assert (load["completed"], load["errors"], load["wrong"]) == (15, 0, 0)


def test_fine_tuning_needs_the_recipe_named_again(trained, tmp_path):
    command = "train", "--from", trained, "--freeze-encoder", "--users", 300, "--out", tmp_path
    assert "autoencoder.py:Autoencoder" in refused(*command)
    tuned = run_json(*command, "--recipe", RECIPE, "--epochs", 1)
    assert tuned["model_id"] == semcsi.Encoder(trained).manifest.model_id


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("Linear(128, embedding_size)", "Linear(128, 3)", "must return torch.float32 [64, 8]"),
        (", nn.Unflatten(1, shape)", "", "decoder turned [64, 8] into torch.float32 [64, 128]"),
        ("grid.pilots, 2)", "grid.tones, 2)", "line 13: AttributeError"),
        ("Linear(size, 128)", "Linear(5, 128)", "Autoencoder failed: RuntimeError"),
        ("self.decoder =", "self.back =", "must set self.encoder and self.decoder"),
        ("(Recipe)", "(nn.Module)", "subclass of semcsi_training.Recipe"),
    ],
)
def test_a_mistake_in_a_recipe_is_named_before_training(old, new, text, tmp_path):
    file = Path(tmp_path / "mine.py")
    file.write_text(EXAMPLE.read_text("utf-8").replace(old, new), "utf-8")
    assert text in refused("train", "--recipe", f"{file}:Autoencoder", *SMALL, "--out", tmp_path)
    assert not (tmp_path / "checkpoint.pt").exists()


def assert_equals_the_graphs(module, model, pilots):
    encoder, decoder = semcsi.Encoder(model), semcsi.Decoder(model)
    feedback, given = (
        at_unit_power(encoder.encode(pilots)),
        torch.tensor(pilots, requires_grad=True),
    )
    embedding = module.encode(given)
    np.testing.assert_allclose(embedding.detach(), feedback.embedding, atol=2e-3)
    for subcarriers in ("pilots", "all"):
        ours = module.decode(torch.tensor(feedback.embedding), subcarriers=subcarriers).detach()
        np.testing.assert_allclose(ours, decoder.csi(feedback, subcarriers=subcarriers), atol=2e-3)
    module(given).real.sum().backward()
    assert given.grad.isfinite().all()
    assert given.grad.abs().amax((1, 2)).all()


@pytest.mark.parametrize("model", ["default", "paper"])
def test_the_module_equals_the_graphs(model, pilots):
    assert_equals_the_graphs(TorchBundle(model), model, pilots)


def test_the_module_of_a_users_recipe(trained, small_pilots):
    assert_equals_the_graphs(TorchBundle(trained, recipe=RECIPE), trained, small_pilots)


def test_the_modules_gradient_is_the_slope(pilots):
    module = TorchBundle()
    start = torch.tensor(pilots / abs(pilots).max((1, 2), keepdims=True))
    direction = torch.randn(start.shape, dtype=start.dtype, generator=torch.manual_seed(0))
    step = torch.zeros(len(start), 1, 1, requires_grad=True)
    (slope,) = torch.autograd.grad(module.encode(start + step * direction)[:, 7].sum(), step)
    with torch.no_grad():
        ahead, behind = (module.encode(start + h * direction)[:, 7] for h in (2e-3, -2e-3))
    assert (((ahead - behind) / 4e-3 / slope.flatten() - 1).abs() < 0.1).float().mean() > 0.8


def test_what_the_module_refuses():
    with pytest.raises(InputError, match=r"takes complex \[batch, 64, 43\]"):
        TorchBundle().encode(torch.ones(2, 64, 43))
    with pytest.raises(UnsupportedError, match="--epochs 0"):
        TorchBundle("default-0.1.0")
