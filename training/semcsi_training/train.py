"""From channels to a bundle: train, export, measure."""

from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from rich.progress import track

from semcsi.data.channels import Channels
from semcsi.data.splits import Split
from semcsi.errors import InputError
from semcsi.evaluation.scoring import evaluate
from semcsi.feedback.bundle import MANIFEST_FILE, Bundle, load_graph, seal, write_bundle
from semcsi.feedback.decoder import Decoder
from semcsi.feedback.encoder import Encoder
from semcsi.feedback.manifest import (
    TABLES_FILE,
    WEIGHTS_FILE,
    Manifest,
    Task,
    TrainingRun,
    is_encoder_file,
    unseen,
)
from semcsi.radio.grid import Grid
from semcsi.radio.types import Array
from semcsi_training import export
from semcsi_training.augment import anywhere
from semcsi_training.feed import Feed
from semcsi_training.loop import console, fit
from semcsi_training.model import Model
from semcsi_training.paper.model import PaperModel
from semcsi_training.paths.model import PathModel

CHECKPOINT_FILE = "checkpoint.pt"
VALIDATION_USERS, TEST_USERS = 4000, 6000  # at most
QUALITY_SNR_DB = 10.0
EXAMPLES = 64  # samples on which each graph is checked against PyTorch
FINE_TUNING_RATE = 1e-3


@dataclass(frozen=True)
class Job:
    """The options of `semcsi train`. With a `parent`, the recipe and grid must be its own."""

    recipe: str
    grid: Grid
    split: Split
    out: Path
    embedding_size: int = 8
    epochs: int | None = None
    device: str = "cpu"
    parent: Bundle | None = None
    freeze_encoder: bool = False


def build_model(recipe: str, grid: Grid, embedding_size: int) -> Model:
    model = PaperModel(grid, embedding_size) if recipe == "paper" else PathModel(grid)
    if len(model.embedding_range) != embedding_size:
        raise InputError(f"the {recipe} recipe sends {len(model.embedding_range)} floats")
    return model


def train(job: Job, channels: Channels) -> Manifest:
    """Train on `channels` and write the bundle. The same call resumes an interrupted run."""
    if (job.out / MANIFEST_FILE).exists():
        raise InputError(f"{job.out} already holds a bundle; choose another --out, or delete it")
    grid, seed, parent = job.grid, job.split.seed, job.parent
    ancestry = parent.manifest.training if parent else []
    training = job.split.take(channels, "train")
    validation = job.split.take(channels, "validation").subset(VALIDATION_USERS, seed)
    test = unseen(job.split.take(channels, "test"), ancestry).subset(TEST_USERS, seed)

    torch.manual_seed(seed)
    model = build_model(job.recipe, grid, job.embedding_size)
    if parent:
        export.load_weights(model, parent.read(WEIGHTS_FILE))
        model.with_rank = job.freeze_encoder or "rank" in parent.manifest.tasks
    if job.freeze_encoder:
        model.freeze_encoder()
    # Fine-tuning both halves is there to learn the site; all else keeps a portable model portable.
    portable = model.portable and (
        not parent or (job.freeze_encoder and not parent.manifest.site_specific)
    )

    def feed(users: Channels, draw: int) -> Feed:
        sources = anywhere(users, (seed + 1) * 100_000 + draw) if portable else [users]
        return Feed(sources, grid, grid.pilot_subcarriers)

    fixed = feed(training, 1)
    if not portable:
        model.prepare(fixed.labels[0])
    few = Feed([training.subset(EXAMPLES, seed)], grid, grid.pilot_subcarriers)
    example = next(few.batches(np.random.default_rng(seed)))
    pilots = np.resize(example.noisy.numpy(), (EXAMPLES, *example.noisy.shape[1:]))

    schedule = replace(model.schedule, seed=seed)
    if parent:
        schedule = replace(schedule, learning_rate=FINE_TUNING_RATE)
    if job.epochs is not None:
        schedule = replace(schedule, epochs=job.epochs)
    run = {
        "recipe": job.recipe,
        "grid": astuple(grid),
        "data": channels.identity(),
        "users": len(channels),
    }
    run |= {"split": job.split.kind, "embedding size": job.embedding_size}
    run |= {"parent": parent and parent.manifest.decoder_id, "frozen encoder": job.freeze_encoder}
    start = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    epochs = fit(
        model,
        model.loss,
        lambda epoch: feed(training, 1 + epoch) if portable else fixed,
        feed(validation, 0),
        schedule=schedule,
        checkpoint=job.out / CHECKPOINT_FILE,
        run=run,
        device=job.device,
    )

    if epochs and not job.freeze_encoder:
        model.finish(training)
    export.round_weights(model)
    record = TrainingRun(
        data=channels.name,
        site=channels.site,
        users=len(channels),
        split=job.split,
        epochs=epochs,
        part="gNB half" if job.freeze_encoder else "both halves",
    )
    files = _files(model, pilots, parent if job.freeze_encoder else None)
    manifest = seal(_describe(model, seed, not portable, [*ancestry, record]), files)
    graphs = {
        name: load_graph(content) for name, content in files.items() if name.endswith(".onnx")
    }
    bundles = {"trained": Bundle(manifest, job.out, graphs)}
    model.load_state_dict(start)
    if parent:
        bundles["before"] = parent
    elif model.portable:  # a plain network is worth nothing untrained
        bundles["untrained"] = Bundle(manifest, job.out, export.graphs(model, pilots))
    console.print(f"Measuring on {len(test)} test users")
    halves = {name: (Encoder(bundle), Decoder(bundle)) for name, bundle in bundles.items()}
    rows = evaluate(halves, test, QUALITY_SNR_DB, seed=seed, payloads=True)
    manifest.quality = {
        "data": channels.name,
        "users": len(test),
        "rows": [_values(r) for r in rows],
    }
    write_bundle(job.out, manifest, files)
    (job.out / CHECKPOINT_FILE).unlink(missing_ok=True)
    return manifest


def _files(model: Model, pilots: Array, frozen: Bundle | None) -> dict[str, bytes]:
    files = {TABLES_FILE: export.payload_tables(model), WEIGHTS_FILE: export.save_weights(model)}
    if frozen:
        # Copied, not exported again: another PyTorch could write other bytes, and so another id.
        files |= {n: frozen.read(n) for n in frozen.manifest.checksums if is_encoder_file(n)}
    pending = [item for item in export.graphs(model, pilots).items() if item[0] not in files]
    for name, graph in track(
        pending, "Exporting", console=console, transient=True, disable=not console.is_terminal
    ):
        files[name] = graph.to_onnx(name)
    return files


def _describe(model: Model, seed: int, site_specific: bool, runs: list[TrainingRun]) -> Manifest:
    fields = {bits: list(link.fields.items()) for bits, link in model.links().items() if bits}
    tasks: list[Task] = ["beam", "precoder", "csi", "rank"]
    return Manifest(
        recipe=model.recipe,
        seed=seed,
        site_specific=site_specific,
        grid=model.grid,
        embedding_range=model.embedding_range,
        bits=list(fields),
        payload_fields=fields,
        payload_timing=model.payload_timing,
        tasks=tasks if model.with_rank else tasks[:-1],
        training=runs,
    )


def _values(row: dict[str, object]) -> dict[str, object]:
    """The headline figures of a row, without intervals."""
    kept = ("method", "feedback", "bits", "snr_db", "top1", "sgcs", "nmse_db", "rank_accuracy")
    return {k: v["value"] if isinstance(v, dict) else v for k, v in row.items() if k in kept}
