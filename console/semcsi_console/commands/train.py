"""`semcsi train`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semcsi_console import options
from semcsi_console.options import COUNT, FOLDER, option

if TYPE_CHECKING:
    from semcsi.data.splits import SplitKind

# Added to the seed, so that `evaluate` does not draw the very users that the rank was fitted to.
RANK_SEED = 2**31 + 1


@click.command()
@options.source
@option("--out", type=FOLDER, required=True, help="The new bundle's folder.")
@option("--recipe", help="paths, paper, or your own as FILE.py:Class.  [default: paths]")
@option("--epochs", type=click.IntRange(min=0), help="At most.  [default: 12 for paths, else 50]")
@options.split("[default: blocks, where the users' positions allow]")
@option("--from", "parent", help="Fine-tune this bundle on the given site.")
@option(
    "--freeze-encoder",
    is_flag=True,
    help="With --from: keep model_id, and retrain only the gNB's half.",
)
@option("--rank-channels", multiple=True, help="Fit the rank to these channels too, such as uma.")
@option("--columns", type=COUNT, help="Of the array.  [default: 8]")
@option("--rows", type=COUNT, help="[default: 8]")
@option("--subcarriers", type=COUNT, help="[default: 512]")
@option("--pilot-spacing", type=COUNT, help="In subcarriers.  [default: 12]")
@option("--embedding-size", type=click.IntRange(1, 256), help="Not for paths.  [default: 8]")
@options.device
@options.as_json
def train(
    out: Path,
    recipe: str | None,
    epochs: int | None,
    split: SplitKind | None,
    parent: str | None,
    freeze_encoder: bool,
    embedding_size: int | None,
    rank_channels: Sequence[str],
    device: str,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train a bundle. Repeat the command to resume."""
    from semcsi.data.sources import Source
    from semcsi.data.splits import Split, natural_split
    from semcsi.errors import InputError
    from semcsi.feedback.bundle import Bundle
    from semcsi.radio.grid import Grid
    from semcsi_console.output.tables import score_table, show, show_json, status
    from semcsi_training import train as training
    from semcsi_training.catalogue import recipe_of
    from semcsi_training.loop import check_device
    from semcsi_training.paper.networks import EMBEDDING_SIZE

    sizes = {
        name: settings.pop(name) for name in ("columns", "rows", "subcarriers", "pilot_spacing")
    }
    source = options.pop_source(settings)
    bundle = None if parent is None else Bundle.open(parent)
    if bundle:
        made = bundle.manifest
        recipe = recipe_of(made, recipe)
        defaults = recipe, made.grid, len(made.embedding_range)
    elif freeze_encoder:
        raise InputError("--freeze-encoder needs --from, the bundle whose encoder to keep")
    else:
        defaults = "paths", Grid(), EMBEDDING_SIZE
    grid = replace(defaults[1], **{name: size for name, size in sizes.items() if size})
    recipe, embedding_size = recipe or defaults[0], embedding_size or defaults[2]
    if bundle and (recipe, grid, embedding_size) != defaults:
        raise InputError(f"--from keeps the recipe, grid and embedding size of {parent}")

    channels = source.load(grid).subset(source.users, source.seed)
    chosen = Split(split, source.seed) if split else natural_split(channels, source.seed)
    job = training.Job(
        recipe=recipe,
        grid=grid,
        split=chosen,
        out=out,
        embedding_size=embedding_size,
        epochs=epochs,
        device=check_device(device),
        parent=bundle,
        freeze_encoder=freeze_encoder,
        rank_channels=[
            Source(name=name, users=source.users, seed=source.seed + RANK_SEED)
            .load(grid)
            .subset(source.users, source.seed)
            for name in rank_channels
        ],
    )
    status.print(
        f"Recipe {recipe} on {len(channels)} users of {channels.description}, {chosen.kind} split"
    )
    try:
        manifest = training.train(job, channels)
    except KeyboardInterrupt:
        status.print("Interrupted. The same command resumes after the last finished epoch.")
        raise SystemExit(130) from None
    if as_json:
        return show_json(manifest.model_dump(mode="json"))
    quality = manifest.quality
    users = f"{quality['users']} test users of {quality['data']}"
    title = f"{users} at {training.QUALITY_SNR_DB:g} dB"
    reach = "It is specific to this site. " if manifest.site_specific else ""
    show(score_table(title, quality["rows"]), f"Wrote {out}, model_id {manifest.model_id}. {reach}")
