"""Trains and scores the cells of the paper's table."""

import itertools
import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
import torch

from semcsi.data.atomic import write_bytes
from semcsi.data.channels import Channels
from semcsi.data.splits import Split, SplitKind
from semcsi.errors import InputError
from semcsi.evaluation.published import PAPER_SNRS_DB
from semcsi.radio.grid import Grid
from semcsi_training.feed import Feed
from semcsi_training.loop import Schedule, console, fit
from semcsi_training.paper.inputs import Domain, Observation, observed_subcarriers
from semcsi_training.paper.networks import RECONSTRUCTION_WEIGHT, Method, PaperNetwork

Entry = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    observation: Observation
    domain: Domain
    method: Method
    reconstruction_weight: float | None = None
    """Of the joint loss, which only Semantic has."""
    split: SplitKind = "random"
    seed: int = 0

    @property
    def name(self) -> str:
        """As `--cell` takes it, such as pilots-ad-semantic-w0."""
        words: list[str] = [self.observation, self.domain, self.method]
        words += ["w0"] * (self.reconstruction_weight == 0) + ["blocks"] * (self.split == "blocks")
        return "-".join(words).lower()


def plan(names: Sequence[str], seed: int, seeds: int) -> list[Cell]:
    """The 18 cells and our additions, or those named. Claim 5's cells run with `seeds` seeds."""
    cells = [
        Cell(seen, domain, method, RECONSTRUCTION_WEIGHT if method == "Semantic" else None)
        for seen, domain, method in itertools.product(*map(get_args, (Observation, Domain, Method)))
    ]
    best = Cell("pilots", "AD", "Semantic", RECONSTRUCTION_WEIGHT)
    claim_5 = [best, replace(best, reconstruction_weight=0.0), Cell("pilots", "AD", "Direct")]
    cells += [claim_5[1], replace(best, split="blocks")]
    wanted = {name.lower() for name in names}
    if unknown := wanted - {cell.name for cell in cells}:
        raise InputError(
            f"no cell is named {min(unknown)!r}; choose from {[c.name for c in cells]}"
        )
    return [
        replace(cell, seed=seed + repeat)
        for repeat in range(seeds)
        for cell in (claim_5 if repeat else cells)
        if not wanted or cell.name in wanted
    ]


def is_in_paper(entry: Entry) -> bool:
    return bool(entry["split"] == "random" and entry["reconstruction_weight"] != 0)


def _result_file(cell: Cell, channels: Channels, epochs: int, work: Path) -> Path:
    return work / f"{cell.name}-{channels.identity()}-e{epochs}-s{cell.seed}.json"


def finished_cells(
    cells: Sequence[Cell], channels: Channels, epochs: int, work: Path
) -> list[Entry]:
    files = (_result_file(cell, channels, epochs, work) for cell in cells)
    return [json.loads(file.read_bytes()) for file in files if file.exists()]


def run_cell(
    cell: Cell, channels: Channels, grid: Grid, epochs: int, work: Path, device: str
) -> None:
    """Train and score `cell`, unless `work` has its result. Checkpoints go there too."""
    result = _result_file(cell, channels, epochs, work)
    if result.exists():
        return
    console.rule(f"{cell.name}, seed {cell.seed}")
    run = asdict(cell) | {"data": channels.name, "site": channels.site}
    run |= {"users": len(channels), "epochs": epochs}
    scores = _train_and_score(cell, channels, grid, run, result.with_suffix(""), device)
    write_bytes(result, json.dumps(run | {"parameters": channels.parameters} | scores).encode())
    for checkpoint in work.glob(f"{result.stem}.*.pt"):
        checkpoint.unlink()


def _train_and_score(
    cell: Cell, channels: Channels, grid: Grid, run: Entry, stem: Path, device: str
) -> Entry:
    started = time.perf_counter()
    split = Split(cell.split, cell.seed)
    subcarriers = observed_subcarriers(grid, cell.observation)
    training = Feed([split.take(channels, "train")], grid, subcarriers)
    validation = Feed([split.take(channels, "validation")], grid, subcarriers)
    test = Feed([split.take(channels, "test")], grid, subcarriers)

    torch.manual_seed(cell.seed)
    network = PaperNetwork(grid, cell.observation, cell.domain, cell.method)
    network.admit(training.labels[0])
    stages: dict[Method, list[Any]] = {
        "Direct": [network.beam_loss],
        "CsiNet": [network.reconstruction_loss, network.beam_loss],
        "Semantic": [partial(network.joint_loss, weight=cell.reconstruction_weight or 0.0)],
    }
    epochs_run = [
        fit(
            network,
            loss,
            lambda _: training,
            validation,
            schedule=Schedule(run["epochs"], cell.seed),
            checkpoint=stem.with_name(f"{stem.name}.{stage}.pt"),
            run=run,
            device=device,
        )
        for stage, loss in enumerate(stages[cell.method])
    ]

    top1 = {}
    for snr_db in PAPER_SNRS_DB:
        batches = test.batches(np.random.default_rng([cell.seed, 5]), snr_db)
        with torch.no_grad():
            hits = sum(int((network(b.noisy).argmax(1) == b.beam).sum()) for b in batches)
        top1[f"{snr_db:g}"] = round(100 * hits / len(test), 2)
    commonest = np.bincount(training.labels[0]).argmax()
    return {
        "top1": top1,
        "commonest_beam": round(100 * float(np.mean(test.labels[0] == commonest)), 2),
        "test_users": len(test),
        "classes": int(network.seen.sum()),
        "epochs_run": epochs_run,
        "seconds": round(time.perf_counter() - started),
    }
