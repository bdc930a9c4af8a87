"""From channels to a bundle: train, export, measure."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from semcsi.data.channels import Channels
from semcsi.data.splits import Split
from semcsi.errors import InputError
from semcsi.evaluation.bundles.evaluate import evaluate
from semcsi.feedback.bundle import MANIFEST_FILE, Bundle, load_graph, seal, write_bundle
from semcsi.feedback.decoder import Decoder
from semcsi.feedback.encoder import Encoder
from semcsi.feedback.manifest import (
    TABLES_FILE,
    WEIGHTS_FILE,
    Manifest,
    Task,
    TrainingRun,
    graph_file,
    is_encoder_file,
    unseen,
)
from semcsi.radio.grid import Grid
from semcsi.radio.types import Array
from semcsi_training import export
from semcsi_training.augment import SCATTERED_SHARE, anywhere, few_paths, shifted
from semcsi_training.catalogue import blamed, build_recipe, check_recipe, recipe_name
from semcsi_training.checkpoint import load_weights, round_weights, save_weights
from semcsi_training.feed import Feed
from semcsi_training.loop import Schedule, console, fit
from semcsi_training.rank import fit_rank
from semcsi_training.recipe import Recipe

CHECKPOINT_FILE = "checkpoint.pt"
VALIDATION_USERS, TEST_USERS, RANK_USERS = 4000, 6000, 20_000  # at most
RANK_SHIFTS = 3  # of each user of `rank_channels`
# A site alone has few channels of high rank, and hardly any whose paths arrive together.
RANK_SCATTERED_SHARE, RANK_PLAIN_SHARE = 0.3, 0.2
QUALITY_SNR_DB = 10.0
EXAMPLES = 64  # samples on which each graph is checked against PyTorch
FINE_TUNING_RATE = 1e-3


@dataclass(frozen=True, kw_only=True)
class Job:
    """The options of `semcsi train`. With a `parent`, the recipe and grid must be its own."""

    recipe: str
    """One of ours by name, or FILE.py:Class."""
    grid: Grid
    split: Split
    out: Path
    embedding_size: int = 8
    epochs: int | None = None
    device: str = "cpu"
    parent: Bundle | None = None
    freeze_encoder: bool = False
    rank_channels: Sequence[Channels] = ()
    """More users, for the rank heads alone."""


def train(job: Job, channels: Channels) -> Manifest:
    """Train on `channels` and write the bundle. The same call resumes an interrupted run."""
    if (job.out / MANIFEST_FILE).exists():
        raise InputError(f"{job.out} already holds a bundle; choose another --out, or delete it")
    grid, seed, parent = job.grid, job.split.seed, job.parent
    ancestry = parent.manifest.training if parent else []
    training = job.split.take(channels, "train")
    validation = job.split.take(channels, "validation").subset(VALIDATION_USERS, seed)
    test = unseen(job.split.take(channels, "test"), ancestry).subset(TEST_USERS, seed)

    recipe = _starting_point(job)
    files_to_come = _file_names(recipe)
    _refuse_overwriting(job.out, files_to_come)
    # Fine-tuning both halves is there to learn the site; all else keeps a portable model portable.
    portable = recipe.portable and (
        not parent or (job.freeze_encoder and not parent.manifest.site_specific)
    )
    fixed = Feed([training], grid, grid.pilot_subcarriers)

    def feed(users: Channels, draw: int, scattered_share: float = SCATTERED_SHARE) -> Feed:
        draw += (seed + 1) * 100_000
        sources = anywhere(users, draw, grid, scattered_share) if portable else [users]
        return Feed(sources, grid, grid.pilot_subcarriers)

    def feeds(draw: int) -> Feed:
        return feed(training, 1 + draw) if portable else fixed

    few = Feed([training.subset(EXAMPLES, seed)], grid, grid.pilot_subcarriers)
    example = next(few.batches(np.random.default_rng(seed)))
    pilots = np.resize(example.noisy.numpy(), (EXAMPLES, *example.noisy.shape[1:]))
    with blamed(job.recipe):
        check_recipe(recipe, torch.from_numpy(pilots))
        recipe.prepare(fixed)
        start = {name: tensor.clone() for name, tensor in recipe.state_dict().items()}
        epochs = fit(
            recipe,
            recipe.loss,
            feeds,
            feed(validation, 0),
            schedule=_schedule(job, recipe),
            checkpoint=job.out / CHECKPOINT_FILE,
            run=_run(job, channels),
            device=job.device,
        )
        if not job.freeze_encoder and (epochs or not parent):
            console.print("Finishing the encoder")
            recipe.finish(training, trained=epochs > 0)
        round_weights(recipe)
        learns_rank = bool(epochs or job.freeze_encoder or job.rank_channels)
        if learns_rank:
            console.print("Fitting the rank")
            own = feed(training.subset(RANK_USERS, seed), 0, RANK_SCATTERED_SHARE)
            if portable:
                plain = few_paths(1 + int(RANK_PLAIN_SHARE * len(own)), seed, grid)
                own = replace(own, sources=[*own.sources, plain])
            fit_rank(recipe, [own, *_rank_feeds(job)], seed)
            round_weights(recipe)
        rank = learns_rank or bool(parent and "rank" in parent.manifest.tasks)
        files = _files(recipe, pilots, parent if job.freeze_encoder else None, rank)

    record = TrainingRun(
        data=channels.name,
        site=channels.site,
        users=len(channels),
        split=job.split,
        epochs=epochs,
        part="gNB half" if job.freeze_encoder else "both halves",
        rank_data=[more.name for more in job.rank_channels],
    )
    manifest = seal(_describe(job, recipe, not portable, [*ancestry, record], rank), files)
    graphs = {name: load_graph(files[name]) for name in files if name.endswith(".onnx")}
    bundles = {"trained": Bundle(manifest, job.out, graphs)}
    if parent:
        bundles["before"] = parent
    elif job.recipe == "paths":  # a plain network is worth nothing untrained
        recipe.load_state_dict(start)
        bundles["untrained"] = Bundle(manifest, job.out, export.graphs(recipe, pilots, rank=rank))
    manifest.quality = _quality(bundles, test, seed)
    _refuse_overwriting(job.out, files_to_come)
    write_bundle(job.out, manifest, files)
    (job.out / CHECKPOINT_FILE).unlink(missing_ok=True)
    return manifest


def _starting_point(job: Job) -> Recipe:
    torch.manual_seed(job.split.seed)
    recipe = build_recipe(job.recipe, job.grid, job.embedding_size)
    if job.parent:
        if job.freeze_encoder:
            recipe.freeze_encoder(job.parent.manifest.payload_fields)
        load_weights(recipe, job.parent.read(WEIGHTS_FILE))
    return recipe


def _schedule(job: Job, recipe: Recipe) -> Schedule:
    schedule = replace(recipe.schedule, seed=job.split.seed)
    if job.parent:
        schedule = replace(schedule, learning_rate=min(FINE_TUNING_RATE, schedule.learning_rate))
    return schedule if job.epochs is None else replace(schedule, epochs=job.epochs)


def _run(job: Job, channels: Channels) -> dict[str, object]:
    """What a checkpoint must agree with. A refusal names these keys."""
    return {
        "recipe": recipe_name(job.recipe),
        "grid": astuple(job.grid),
        "data": channels.identity(),
        "users": len(channels),
        "split": job.split.kind,
        "embedding size": job.embedding_size,
        "parent": job.parent and job.parent.manifest.decoder_id,
        "frozen encoder": job.freeze_encoder,
    }


def _rank_feeds(job: Job) -> Iterator[Feed]:
    """Shifted, so that the heads cannot tell a channel model by where its clusters lie."""
    for number, users in enumerate(job.rank_channels):
        draws = range(number * RANK_SHIFTS, (number + 1) * RANK_SHIFTS)
        yield Feed([shifted(users, draw) for draw in draws], job.grid, job.grid.pilot_subcarriers)


def _file_names(recipe: Recipe) -> list[str]:
    graphs = [graph_file(role, bits) for role in export.ROLES for bits in recipe.links]
    return [MANIFEST_FILE, WEIGHTS_FILE, TABLES_FILE, *graphs]


def _refuse_overwriting(folder: Path, names: Sequence[str]) -> None:
    for path in (folder / name for name in names):
        if path.exists() or path.is_symlink():
            raise InputError(
                f"{path} exists, and the bundle would overwrite it; "
                "choose another --out, or move that file"
            )


def _files(recipe: Recipe, pilots: Array, frozen: Bundle | None, rank: bool) -> dict[str, bytes]:
    files = {TABLES_FILE: export.payload_tables(recipe), WEIGHTS_FILE: save_weights(recipe)}
    if frozen:
        # Copied, not exported again: another PyTorch could write other bytes, and so another id.
        files |= {n: frozen.read(n) for n in frozen.manifest.checksums if is_encoder_file(n)}
    graphs = export.graphs(recipe, pilots, rank=rank)
    pending = [name for name in graphs if name not in files]
    for number, name in enumerate(pending, 1):
        console.print(f"Exporting {name} ({number}/{len(pending)})")
        files[name] = graphs[name].to_onnx(name)
    return files


def _describe(
    job: Job, recipe: Recipe, site_specific: bool, runs: list[TrainingRun], rank: bool
) -> Manifest:
    fields = {bits: list(link.fields.items()) for bits, link in recipe.links.items() if bits}
    tasks: list[Task] = ["beam", "precoder", "csi", "rank"]
    return Manifest(
        recipe=recipe_name(job.recipe),
        seed=job.split.seed,
        site_specific=site_specific,
        grid=job.grid,
        embedding_range=recipe.embedding_range,
        bits=list(fields),
        payload_fields=fields,
        payload_timing=recipe.payload_timing,
        tasks=tasks if rank else tasks[:-1],
        training=runs,
    )


def _quality(bundles: dict[str, Bundle], test: Channels, seed: int) -> dict[str, object]:
    """The headline figures of each bundle, without intervals."""
    console.print(f"Measuring on {len(test)} test users")
    halves = {name: (Encoder(bundle), Decoder(bundle)) for name, bundle in bundles.items()}
    labels = ("method", "feedback", "bits", "snr_db", "nmse_kind")
    kept = (*labels, "top1", "sgcs", "nmse_db", "rank_accuracy")
    rows = [
        {k: v["value"] if isinstance(v, dict) else v for k, v in row.items() if k in kept}
        for row in evaluate(halves, test, QUALITY_SNR_DB, seed=seed, payloads=True)
    ]
    return {"data": test.description, "users": len(test), "rows": rows}
