import json
import logging
import lzma
import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch

import semcsi
from semcsi.data.clusters import random_clusters
from semcsi.data.sample import load_sample
from semcsi.data.splits import Split
from semcsi.errors import InputError, SemcsiError
from semcsi.evaluation.metrics import eigenvectors, sgcs
from semcsi.evaluation.truth import ground_truth
from semcsi.feedback.bundle import Bundle
from semcsi.radio.codebook import beam_powers, codebook
from semcsi.radio.grid import Grid
from semcsi.radio.noise import add_noise
from semcsi.radio.power import normalize
from semcsi.radio.types import as_pairs, from_pairs
from semcsi_training import export
from semcsi_training.algebra import to_planar
from semcsi_training.augment import anywhere
from semcsi_training.catalogue import build_recipe
from semcsi_training.checkpoint import load_checkpoint, load_weights
from semcsi_training.feed import Feed
from semcsi_training.loop import Schedule, fit
from semcsi_training.paper.inputs import View
from semcsi_training.paper.networks import PaperNetwork
from semcsi_training.paper.recipe import PaperRecipe
from semcsi_training.paths import recipe as paths_recipe
from semcsi_training.paths.newton import Step
from semcsi_training.paths.sweep import Sweep
from semcsi_training.paths.waves import Waves, centred
from support import (
    GRID,
    ROOT,
    match,
    noisy_pilots,
    plane_wave,
    refused,
    run,
    run_json,
    write_scenario,
)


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


def test_a_damaged_checkpoint_is_refused_wherever_the_damage_is(tmp_path):
    path = tmp_path / "a.pt"
    small_fit(path, Schedule(epochs=1))
    whole = path.read_bytes()
    for start in np.linspace(0, len(whole) - 4096, 9, dtype=int):
        path.write_bytes(whole[:start] + b"\x7f" * 4096 + whole[start + 4096 :])
        with pytest.raises(InputError, match=r"a\.pt is damaged"):
            load_checkpoint(path, {})


def test_a_checkpoint_of_the_first_release_resumes(tmp_path, monkeypatch):
    path = tmp_path / "checkpoint.pt"
    path.write_bytes(
        lzma.decompress((ROOT / "tests/training/checkpoints/0.1.0.pt.xz").read_bytes())
    )
    before = torch.load(path)

    def stop(*_, **__):
        raise InputError("stopped before the export")

    monkeypatch.setattr(paths_recipe.PathRecipe, "finish", stop)
    grid = "--columns", 8, "--rows", 4, "--subcarriers", 96
    command = "train", "--scenario", "clusters", "--users", 100, *grid, "--epochs", 2
    assert "stopped" in refused(*command, "--out", tmp_path)
    after = torch.load(path)
    assert (before["epoch"], after["epoch"]) == (1, 2)
    # One more step of Adam moves each weight by little, and only resized tables have started anew.
    pairs = list(zip(before["model"].values(), after["model"].values(), strict=True))
    kept = [(old, new) for old, new in pairs if old.shape == new.shape]
    assert len(pairs) - len(kept) == 3
    assert max((old - new).abs().max() for old, new in kept) < 0.005
    assert sum(moments["step"] == 2 for moments in after["optimizer"]["state"].values()) > 60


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
    for users in anywhere(load_sample().subset(40, 0), 1, GRID):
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
    model, band = PaperRecipe(GRID, 8), GRID.all_subcarriers
    wave = plane_wave(3, 5, -2 / 43, band) + plane_wave(9, 1, 30 / 43, band)
    model.network.decoder = torch.nn.Identity()
    image = model.network.view(torch.tensor(as_pairs(wave[None, :, ::12])))
    csi = model.links[None].csi(image, torch.tensor(band).float())
    assert match(from_pairs(csi.numpy().reshape(64, 512, 2)), wave) > 0.9999


def loaded(name, frozen=False):
    bundle = Bundle.open(name)
    recipe = build_recipe(bundle.manifest.recipe, GRID, 8)
    if frozen:
        recipe.freeze_encoder(bundle.manifest.payload_fields)
    load_weights(recipe, bundle.read("weights.npz"))
    return bundle, recipe.eval()


@torch.no_grad()
def through(recipe, bits, pilots):
    """The message and the CSI, in PyTorch."""
    link = recipe.links[bits]
    message = link.encode(recipe.surveyor(torch.tensor(as_pairs(pilots))))
    csi = link.csi(message, link.pilot_subcarriers).reshape(*pilots.shape, 2)
    return message, from_pairs(csi.numpy())


def similarity(clean, csi):
    return sgcs(eigenvectors(clean), eigenvectors(csi)).mean()


@pytest.mark.parametrize("name", ["default", "paper"])
def test_shipped_graphs_equal_their_weights_in_pytorch(name, pilots):
    bundle, recipe = loaded(name)
    graphs = export.graphs(recipe, as_pairs(pilots), rank=True)
    assert set(graphs) == {file for file in bundle.manifest.checksums if file.endswith(".onnx")}
    for file, graph in graphs.items():
        graph.check(file, bundle.graph(file))


@pytest.mark.parametrize("file", ["encoder.onnx", "encoder-32.onnx", "csi.onnx", "beam-32.onnx"])
def test_the_export_check_refuses_a_single_wrong_sample(file):
    bundle, recipe = loaded("paper")

    def spoilt(inputs):
        results = bundle.graph(file)(inputs)
        results[0][7] += 1
        return results

    graph = export.graphs(recipe, as_pairs(noisy_pilots(40, 15.0)), rank=False)[file]
    with pytest.raises(SemcsiError, match="differs from PyTorch for 1 of 40"):
        graph.check(file, spoilt)


def test_the_first_releases_weights_keep_their_quality():
    _, recipe = loaded("default-0.1.0")
    encoder, decoder = semcsi.Encoder("default-0.1.0"), semcsi.Decoder("default-0.1.0")
    clean = load_sample().subset(100, 0).pilots(GRID)
    for bits in recipe.links:
        then = similarity(clean, decoder.csi(encoder.encode(clean, bits=bits)))
        assert similarity(clean, through(recipe, bits, clean)[1]) > then - 0.003


@pytest.mark.parametrize("name", ["default", "default-0.1.0"])
def test_a_frozen_encoder_keeps_what_its_feedback_means(name, pilots, tmp_path):
    bundle, recipe = loaded(name, frozen=True)
    fields = {bits: list(link.fields.items()) for bits, link in recipe.links.items() if bits}
    assert fields == bundle.manifest.payload_fields
    for file, graph in export.graphs(recipe, as_pairs(pilots), rank=True).items():
        if not file.startswith("encoder"):
            graph.check(file, bundle.graph(file))
    tables, spreading = export.payload_tables(recipe), recipe.floats.spreading.correction[0].weight
    before = spreading.clone()
    feed = Feed([load_sample().subset(30, 0)], GRID, GRID.pilot_subcarriers)
    message = through(recipe, None, pilots)[0]
    settings = {"schedule": Schedule(epochs=1), "checkpoint": tmp_path / "c.pt", "run": {}}
    fit(recipe, recipe.loss, lambda _: feed, feed, **settings)
    assert not torch.equal(spreading, before)
    assert torch.equal(through(recipe, None, pilots)[0], message)
    assert export.payload_tables(recipe) == tables == bundle.read("payload-tables.json")


@pytest.mark.parametrize("grid", [GRID, Grid(3, 5, 100, 10), Grid(32, 1), Grid(1, 4)], ids=str)
def test_the_sweep_in_pytorch_is_the_librarys(grid):
    channel = normalize(random_clusters(5, 0).pilots(grid))
    swept = Sweep(grid, grid.pilots)(to_planar(torch.tensor(as_pairs(channel)).flatten(2)))
    np.testing.assert_allclose(swept, beam_powers(channel, grid), atol=1e-3)


def test_newton_steps_converge_on_the_true_paths():
    tones = centred(GRID.pilots)
    true = torch.tensor([[3.3, 12.8, 0.104, 0.2, 0.8, 6.1, 13.6, 0.121, -0.35, 0.6]])
    channel, step = Waves(GRID, tones, 2).channel(true), Step(GRID, tones, 2)
    paths = true + torch.tensor([[0.4, -0.4, 0.006, 0.05, -0.2, -0.4, 0.3, -0.006, -0.08, 0.1]])
    errors = []
    for _ in range(12):
        errors.append(float((paths - true).abs().max()))
        paths = step(channel, paths)
    assert all(after < 0.6 * before for before, after in pairwise(errors[:8]))
    assert errors[-1] < 1e-4


def test_k_means_improves_the_shapes_even_with_few_users(monkeypatch):
    monkeypatch.setattr(paths_recipe, "FEWEST_SHAPE_USERS", 3000)
    grid = Grid(subcarriers=96)
    recipe, users = build_recipe("paths", grid, 8), load_sample().subset(700, 0)
    others = load_sample().subset(500, 1).pilots(grid)
    before = similarity(others, through(recipe, 16, others)[1])
    recipe.finish(users, trained=True)
    assert similarity(others, through(recipe, 16, others)[1]) > before + 0.001


@pytest.mark.parametrize("grid", [Grid(16, 4, 240), Grid(32, 1, 384), Grid(1, 16, 192)], ids=str)
def test_quality_on_other_grids(grid):
    recipe, clean = build_recipe("paths", grid, 8), random_clusters(100, 0).pilots(grid)
    noisy = add_noise(clean, 10.0, np.random.default_rng(0))
    results = {bits: through(recipe, bits, noisy) for bits in recipe.links}
    quality = {bits: similarity(clean, csi) for bits, (_, csi) in results.items()}
    swept = beam_powers(normalize(noisy), grid).argmax(1)
    beam_alone = sgcs(eigenvectors(clean), codebook(grid)[swept, :, None]).mean()
    assert beam_alone < quality[16] < quality[32] < quality[64] < quality[128]
    assert min(quality[None] - 0.15, quality[128] - 0.2) > beam_alone, quality
    assert all(sum(link.fields.values()) == (bits or 0) for bits, link in recipe.links.items())
    # The beam survives the embedding's rounding to bytes.
    low, high = torch.tensor(recipe.embedding_range).T
    rounded = low + (high - low) / 255 * (255 * (results[None][0] - low) / (high - low)).round()
    assert recipe.floats.beam(rounded).tolist() == swept.tolist()


def test_the_paths_recipe_on_another_array_and_grid(tmp_path, monkeypatch):
    monkeypatch.setattr(paths_recipe, "FEWEST_SHAPE_USERS", 1000)
    # pytest listens to this logger, which makes PyTorch describe every step of an export.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "handlers", [])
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


def test_a_frozen_encoder_keeps_its_id(paper, tmp_path, pilots):
    feedback = semcsi.Encoder(paper).encode(pilots, bits=20)
    after = run_json(
        "train",
        "--from",
        paper,
        "--freeze-encoder",
        "--rank-channels",
        "clusters",
        "--users",
        500,
        "--epochs",
        2,
        "--out",
        tmp_path,
    )
    before = Bundle.open(paper).manifest
    assert after["model_id"] == before.model_id
    assert after["training"][-1]["rank_data"] == ["random clusters"]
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
        ("--recipe", "pathz"): "FILE.py:Class",
        ("--users", 1): "leaves no",
        ("--split", "blocks"): "leaves no train users",
        ("--device", "abacus"): "cannot be used",
    }.items():
        assert text in refused("train", "--out", tmp_path, *options)
    shutil.copy(paper / "manifest.json", tmp_path / "checkpoint.pt")
    assert "damaged" in refused("train", "--users", 100, "--out", tmp_path)


@pytest.mark.parametrize("name", ["weights.npz", "encoder.onnx", "payload-tables.json"])
def test_a_users_file_is_not_overwritten(name, tmp_path):
    (tmp_path / name).write_bytes(b"mine")
    assert f"{name} exists" in refused("train", "--users", 100, "--out", tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: b"mine"}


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
    entries = json.loads((tmp_path / "paper.json").read_text("utf-8"))
    assert kept.stat().st_mtime_ns == written
    assert len({(e["observation"], e["domain"], e["method"]) for e in entries}) == 18
    assert len(entries) == 18 + 2 + 3
    assert all(list(entry["top1"]) == ["-5", "5", "10", "15", "30", "inf"] for entry in entries)
    assert (tmp_path / "paper.png").exists()
    wider = run_json(*command, "--cell", "pilots-ad-direct", "--spacing-khz", 30)
    assert [entry["method"] for entry in wider] == ["Direct", "Direct"]  # nothing else is reused
    assert "no cell is named" in refused(*command, "--cell", "best")
