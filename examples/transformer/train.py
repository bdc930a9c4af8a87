"""Trains the transformer on TR 38.843's UMa set-up, and exports it. Repeat a command to resume.

python examples/transformer/train.py --bits 64 --minutes 60
"""

import argparse
import itertools
import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scheme import COLUMNS, FOLDER, POLARISATIONS, ROWS, SUBBANDS, features
from torch import Tensor, nn
from torch.nn import attention

from network import Decoder, Encoder

FIRST_SEED = 100_000  # away from the seeds that `semcsi compare` is usually given
USERS_A_SEED = 1000
LEARNING_RATE = 3e-3
WARM_UP, COOL_DOWN = 0.03, 0.5  # shares of the time
SECOND_LAYER_SHARE = 0.25
CHECKS = 30


def draw(seed: int, users: int) -> NDArray[np.float32]:
    """`semcsi channels` writes each seed's eigenvectors once, and they are kept."""
    path = FOLDER / "uma" / f"{seed}-{users}.npy"
    if not path.exists():
        command = f"channels --channels uma --users {users} --seed {seed} --eigenvectors --rank 2"
        subprocess.run(
            [sys.executable, "-m", "semcsi_console", *command.split(), "-o", path],
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            check=True,
        )
    return features(np.load(path).transpose(0, 3, 1, 2))[0]


def load_users(users: int, processes: int) -> Tensor:
    """[user, layer, subband, port, 2]."""
    counts = [min(USERS_A_SEED, users - start) for start in range(0, users, USERS_A_SEED)]
    with ThreadPoolExecutor(processes) as pool:
        drawn = pool.map(draw, itertools.count(FIRST_SEED), counts)
        return torch.from_numpy(np.concatenate(list(drawn)))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that becomes `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    yield (scratch := path.with_stem("partial"))
    scratch.replace(path)


def augment(pairs: Tensor) -> Tensor:
    """Other users that are as likely: mirrored left to right, or with every phase negated."""
    v = torch.view_as_complex(pairs).view(-1, SUBBANDS, POLARISATIONS, COLUMNS, ROWS)
    mirror, negate = torch.rand(2, len(v), 1, 1, 1, 1, device=v.device) < 0.5
    v = torch.where(mirror, v.flip(3), v)
    v = torch.where(negate, v.flip(1, 3, 4).conj_physical(), v)
    return torch.view_as_real(v.flatten(2))


def sgcs(true: Tensor, estimate: Tensor) -> Tensor:
    match = torch.linalg.vecdot(*(torch.view_as_complex(x.float()) for x in (true, estimate)))
    return (match.abs().square() / estimate.float().square().sum((2, 3))).mean()


def make_optimisers(model: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the blocks' matrices, where it learns faster, and AdamW for all else."""
    groups: dict[bool, list[Tensor]] = {True: [], False: []}
    for name, values in model.named_parameters():
        groups[".blocks." in name and values.ndim == 2].append(values)
    return [
        torch.optim.Muon(groups[True], weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups[False], betas=(0.9, 0.98), weight_decay=0.1, fused=True),
    ]


def train(model: nn.Module, folder: Path, options: Any) -> None:
    """Train for a set time. The weights that do best on the validation users are kept."""
    users = load_users(options.users, options.processes).to(options.device)
    held_out = max(1, min(2000, len(users) // 10))
    validation, users = users[:held_out], users[held_out:]
    optimisers = make_optimisers(model)
    halved = users.is_cuda or torch.cpu.get_capabilities().get("avx512_bf16", False)
    curve: list[dict[str, float]] = []
    if (checkpoint := folder / "checkpoint.pt").exists():
        weights, moments, curve = torch.load(checkpoint, options.device)
        model.load_state_dict(weights)
        for optimiser, state in zip(optimisers, moments, strict=True):
            optimiser.load_state_dict(state)
    steps, spent = (curve[-1]["steps"], curve[-1]["seconds"]) if curve else (0, 0.0)
    # Processor time, so that other jobs on the machine take nothing from the budget.
    clock = time.monotonic if users.is_cuda else time.process_time
    started, budget = clock() - spent, 60 * options.minutes

    while spent < budget:
        until = min(budget, spent + budget / CHECKS)
        model.train()
        while spent < until:
            left = min(1, (1 - spent / budget) / COOL_DOWN)
            rate = min(0.01 + spent / budget / WARM_UP, 1 - math.sqrt(1 - left))
            user = torch.randint(len(users), (options.batch,), device=users.device)
            layer = (torch.rand(options.batch, device=users.device) < SECOND_LAYER_SHARE).long()
            vectors = augment(users[user, layer])
            # With only 13 tokens, plain attention is faster than the fused kinds.
            with (
                torch.autocast(users.device.type, torch.bfloat16, halved),
                attention.sdpa_kernel(attention.SDPBackend.MATH),
            ):
                estimate = model(vectors)
            model.zero_grad()
            (-sgcs(vectors, estimate)).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = LEARNING_RATE * rate
                optimiser.step()
            steps, spent = steps + 1, clock() - started

        model.eval()
        with torch.no_grad():
            first_layers = {"training": users[:held_out, 0], "validation": validation[:, 0]}
            scores = {name: round(float(sgcs(v, model(v))), 4) for name, v in first_layers.items()}
        if all(scores["validation"] > point["validation"] for point in curve):
            save(model.state_dict(), folder / "weights.pt")
        curve.append({"seconds": round(spent, 1), "steps": steps} | scores)
        save((model.state_dict(), [each.state_dict() for each in optimisers], curve), checkpoint)
        with replacing(folder / "curve.json") as scratch:
            scratch.write_text(json.dumps(vars(options) | {"curve": curve}), encoding="utf-8")
        print(options.bits, "bits:", curve[-1], flush=True)


def save(content: Any, path: Path) -> None:
    with replacing(path) as scratch:
        torch.save(content, scratch)


def export(model: nn.Sequential, folder: Path) -> None:
    model.cpu().eval().load_state_dict(torch.load(folder / "weights.pt", "cpu"))
    example = torch.randn(2, SUBBANDS, COLUMNS * ROWS * POLARISATIONS, 2)
    for name, half, takes in zip(("encoder", "decoder"), model, ("vectors", "levels"), strict=True):
        program = torch.onnx.export(
            half, (example,), input_names=[takes], dynamic_shapes=({0: "batch"},), verbose=False
        )
        with replacing(folder / f"{name}.onnx") as scratch:
            program.save(scratch)
        example = half(example).detach()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, default=64, help="for each layer")
    parser.add_argument("--minutes", type=float, default=60, help="of a GPU, or summed over cores")
    parser.add_argument("--users", type=int, default=50_000)
    parser.add_argument("--processes", type=int, default=1, help="that draw the users")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--depth", type=int, default=5, help="of each half")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.manual_seed(0)
    sizes, folder = (options.bits, options.width, options.depth), FOLDER / str(options.bits)
    model = nn.Sequential(Encoder(*sizes), Decoder(*sizes)).to(options.device)
    train(model, folder, options)
    if (folder / "weights.pt").exists():
        export(model, folder)


if __name__ == "__main__":
    main()
