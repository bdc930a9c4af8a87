import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import semcsi
from semcsi.data.sample import load_sample
from semcsi.data.splits import Split
from semcsi.errors import InputError, SemcsiError, UnsupportedError
from semcsi.evaluation.truth import ground_truth
from semcsi.feedback.bundle import Bundle
from semcsi.radio.codebook import beam_powers
from semcsi.radio.noise import normalize
from semcsi.radio.types import as_pairs, from_pairs
from semcsi_training import export
from semcsi_training.augment import anywhere
from semcsi_training.feed import Feed
from semcsi_training.loop import Schedule, fit
from semcsi_training.paper.inputs import View
from semcsi_training.paper.model import PaperModel
from semcsi_training.paper.networks import PaperNetwork
from semcsi_training.train import build_model
from support import GRID, match, plane_wave, refused, run, run_json, write_scenario


def small_fit(checkpoint, schedule, stop_in=None, data="sample"):
    torch.manual_seed(0)
    feed = Feed([load_sample().subset(150, 0)], GRID, GRID.pilot_subcarriers)
    network = PaperNetwork(GRID, "pilots", "AD", "Semantic")
    network.admit(feed.labels[0])

    def training(epoch):
        if epoch == stop_in:
            raise KeyboardInterrupt
        return feed

    epochs = fit(
        network,
        network.joint_loss,
        training,
        feed,
        schedule=schedule,
        checkpoint=checkpoint,
        run={"data": data},
    )
    return epochs, network.state_dict()


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    schedule = Schedule(epochs=4, anneal=True)
    with pytest.raises(KeyboardInterrupt):
        small_fit(tmp_path / "a.pt", schedule, stop_in=2)
    with pytest.raises(InputError, match="another data"):
        small_fit(tmp_path / "a.pt", schedule, data="other")
    resumed = small_fit(tmp_path / "a.pt", schedule, stop_in=0)  # epoch 0 must not run again
    torch.testing.assert_close(resumed, small_fit(tmp_path / "b.pt", schedule), rtol=0, atol=0)


def test_early_stopping_keeps_the_best_weights(tmp_path):
    layer, feed = (
        torch.nn.Linear(1, 1),
        Feed([load_sample().subset(9, 0)], GRID, GRID.pilot_subcarriers),
    )
    before = layer.bias.item()

    def loss(_):  # training pushes the bias the way that validation dislikes
        return layer.bias.sum() * (1 if layer.training else -1)

    settings = {"schedule": Schedule(patience=3), "checkpoint": tmp_path / "c.pt", "run": {}}
    assert fit(layer, loss, lambda _: feed, feed, **settings) == 3
    assert layer.bias.item() == before


def test_augmented_users_get_their_own_labels():
    for users in anywhere(load_sample().subset(40, 0), 1):
        direct = beam_powers(normalize(users.response(GRID, GRID.all_subcarriers)), GRID)
        np.testing.assert_allclose(ground_truth(users, GRID)[0], direct, atol=2e-3)


def test_paper_inputs_follow_their_definitions():
    full = load_sample().subset(2, 0).response(GRID, GRID.all_subcarriers)
    pilots, comb = full[..., ::12], np.zeros_like(full)
    comb[..., ::12] = pilots
    filled = np.apply_along_axis(
        lambda row: np.interp(range(512), range(0, 512, 12), row), 2, pilots
    )

    def angular_delay(h):
        return np.fft.ifft(np.fft.fft2(h.reshape(2, 8, 8, -1), axes=(1, 2))).reshape(2, 64, -1)[
            ..., :64
        ]

    for observation, seen, spatial, source in (
        ("full", full, full, full),
        ("pilots", pilots, comb, pilots),
        ("interpolated", pilots, filled, filled),
    ):
        for domain, expected in (("SF", spatial), ("AD", angular_delay(source))):
            image = View(GRID, observation, domain)(torch.tensor(as_pairs(normalize(seen))))
            np.testing.assert_allclose(from_pairs(image.numpy()), normalize(expected), atol=1e-3)


def test_the_papers_csi_undoes_its_input_transform():
    model, band = PaperModel(GRID), GRID.all_subcarriers
    wave = plane_wave(3, 5, -2 / 43, band) + plane_wave(9, 1, 30 / 43, band)
    model.network.decoder = torch.nn.Identity()
    image = model.network.view(torch.tensor(as_pairs(wave[None, :, ::12])))
    csi = model.links()[None].csi(image, torch.tensor(band).float())
    assert match(from_pairs(csi.numpy().reshape(64, 512, 2)), wave) > 0.9999


@pytest.mark.parametrize("name", ["default", "paper"])
def test_shipped_graphs_equal_their_weights_in_pytorch(name, pilots):
    bundle = Bundle.open(name)
    model = build_model(bundle.manifest.recipe, GRID, 8)
    export.load_weights(model, bundle.read("weights.npz"))
    model.with_rank = True
    graphs = export.graphs(model, as_pairs(pilots))
    assert set(graphs) == {file for file in bundle.manifest.checksums if file.endswith(".onnx")}
    for file, graph in graphs.items():
        graph.check(file, bundle.graph(file))
    with pytest.raises(SemcsiError, match="differs from PyTorch"):
        graphs["csi.onnx"].check("csi.onnx", lambda x: [-bundle.graph("csi.onnx")(x)[0]])


def test_the_paths_recipe_on_another_array_and_grid(tmp_path):
    folder = write_scenario(tmp_path / "My Town", users=150)
    sizes = "--columns", 4, "--rows", 3, "--subcarriers", 240, "--pilot-spacing", 8
    manifest = run_json(
        "train", "--scenario", folder, "--epochs", 1, "--out", tmp_path / "b", *sizes
    )
    assert not manifest["site_specific"]
    assert manifest["training"][0]["split"]["kind"] == "blocks"
    assert {row["method"] for row in manifest["quality"]["rows"]} >= {
        "trained",
        "untrained",
        "sweep",
    }
    assert not (tmp_path / "b" / "checkpoint.pt").exists()

    encoder, decoder = semcsi.Encoder(tmp_path / "b"), semcsi.Decoder(tmp_path / "b")
    across, up = np.exp(2j * np.pi * np.arange(4) * 5 / 8), np.exp(2j * np.pi * np.arange(3) / 6)
    wave = np.outer(np.kron(across, up), np.ones(240))
    for bits in (None, 16, 32, 64, 128):
        feedback = encoder.encode(wave, bits=bits)
        assert decoder.beam(feedback) == 5 * 6 + 1
        assert match(decoder.csi(feedback, subcarriers="all"), wave) > 0.95
    with pytest.raises(InputError, match="beyond the 48"):
        decoder.beam(replace(feedback, payload="f" * 32))


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    out = tmp_path_factory.mktemp("trained") / "paper"
    printed = run(
        "train",
        "--recipe",
        "paper",
        "--embedding-size",
        5,
        "--users",
        500,
        "--epochs",
        2,
        "--out",
        out,
    )
    assert "specific to this site" in printed
    return out


def test_a_frozen_encoder_keeps_its_id_and_gains_rank(paper, tmp_path, pilots):
    feedback = semcsi.Encoder(paper).encode(pilots, bits=20)
    with pytest.raises(UnsupportedError, match="--freeze-encoder"):
        semcsi.Decoder(paper).rank(feedback)
    after = run_json(
        "train",
        "--from",
        paper,
        "--freeze-encoder",
        "--users",
        500,
        "--epochs",
        2,
        "--out",
        tmp_path,
    )
    before = Bundle.open(paper).manifest
    assert after["model_id"] == before.model_id
    assert after["decoder_id"] != before.decoder_id
    assert set(semcsi.Decoder(tmp_path).rank(feedback)) <= {1, 2, 3, 4}
    old, new = (np.load(folder / "weights.npz") for folder in (paper, tmp_path))
    assert all((old[key] == new[key]).all() for key in old if ".encoder." in key)


def test_evaluation_leaves_out_the_training_users(paper, tmp_path):
    report = run_json("evaluate", "--model", paper, "--snr", 10, "--no-payloads", "--out", tmp_path)
    assert report["users"] == Split("random", 0).members(load_sample(), "test").sum()


def test_fine_tuning_on_a_file_makes_a_new_model(paper, tmp_path):
    np.save(tmp_path / "h.npy", load_sample().subset(200, 5).pilots(GRID))
    tuned = run_json(
        "train",
        "--from",
        paper,
        "--channels",
        tmp_path / "h.npy",
        "--epochs",
        3,
        "--out",
        tmp_path / "b",
    )
    assert tuned["model_id"] != Bundle.open(paper).manifest.model_id
    assert [run["data"] for run in tuned["training"]][1:] == ["h.npy"]


def test_bad_training_options(paper, tmp_path):
    assert "already holds a bundle" in refused("train", "--out", paper)
    for options, text in {
        ("--freeze-encoder",): "needs --from",
        ("--from", paper, "--rows", 4): "keeps the recipe",
        ("--embedding-size", 4): "sends 8 floats",
        ("--users", 1): "leaves no",
        ("--split", "blocks"): "leaves no train users",
        ("--device", "abacus"): "cannot be used",
    }.items():
        assert text in refused("train", "--out", tmp_path, *options)
    shutil.copy(paper / "manifest.json", tmp_path / "checkpoint.pt")
    assert "damaged" in refused("train", "--users", 100, "--out", tmp_path)


def test_the_block_split_is_left_out_where_there_are_no_blocks(tmp_path):
    entries = run_json("reproduce", "--users", 30, "--epochs", 1, "--seeds", 1, "--out", tmp_path)
    assert [entry["split"] for entry in entries] == ["random"] * 19


def test_every_cell_of_the_table_runs_and_is_kept(tmp_path):
    folder = write_scenario(tmp_path / "town", stations=1, users=80)
    command = "reproduce", "--scenario", folder, "--epochs", 1, "--seeds", 2, "--out", tmp_path
    (alone,) = run_json(*command, "--cell", "Pilots-AD-CsiNet")
    assert (alone["method"], alone["epochs_run"]) == ("CsiNet", [1, 1])
    (kept,) = (tmp_path / "cells").iterdir()
    written = kept.stat().st_mtime_ns

    assert "(88.6)" in run(*command)
    entries = json.loads((tmp_path / "paper.json").read_text())
    assert kept.stat().st_mtime_ns == written
    assert len({(e["observation"], e["domain"], e["method"]) for e in entries}) == 18
    assert len(entries) == 18 + 2 + 3
    assert all(list(entry["top1"]) == ["-5", "5", "10", "15", "30", "inf"] for entry in entries)
    assert (tmp_path / "paper.png").exists()
    wider = run_json(*command, "--cell", "pilots-ad-direct", "--spacing-khz", 30)
    assert [entry["method"] for entry in wider] == ["Direct", "Direct"]  # nothing else is reused
    assert "no cell is named" in refused(*command, "--cell", "best")
