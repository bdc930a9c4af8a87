"""From `--recipe` to a recipe: one of ours by name, or a user's as FILE.py:Class."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from semcsi.errors import InputError, PluginError, SemcsiError
from semcsi.feedback.manifest import Manifest
from semcsi.plugins import load_class
from semcsi.radio.grid import Grid
from semcsi_training.algebra import Pairs, unit_power
from semcsi_training.paper.recipe import PaperRecipe
from semcsi_training.paths.recipe import PathRecipe
from semcsi_training.recipe import PlainLink, Recipe

BUILT_IN: dict[str, type[Recipe]] = {"paths": PathRecipe, "paper": PaperRecipe}


def recipe_name(recipe: str) -> str:
    """What a manifest records: no folder, which would differ from machine to machine."""
    return Path(recipe).name


def recipe_of(manifest: Manifest, given: str | None) -> str:
    """The recipe that made a bundle. A user's must be `given`: no manifest may run code."""
    if given is None and manifest.recipe in BUILT_IN:
        return manifest.recipe
    if given is None or recipe_name(given) != manifest.recipe:
        raise InputError(f"the bundle keeps the recipe that made it; give {manifest.recipe} too")
    return given


def build_recipe(recipe: str, grid: Grid, embedding_size: int) -> Recipe:
    if recipe not in BUILT_IN and ":" not in recipe:
        raise InputError(f"no recipe is named {recipe!r}; give paths, paper or FILE.py:Class")
    kind = BUILT_IN.get(recipe) or load_class(recipe)
    if not issubclass(kind, Recipe):
        raise PluginError(f"{recipe} must be a subclass of semcsi_training.Recipe")
    with blamed(recipe):
        built = kind(grid, embedding_size)
    halves = (getattr(built, name, None) for name in ("encoder", "decoder"))
    if kind.links is Recipe.links and not all(isinstance(half, nn.Module) for half in halves):
        raise PluginError(f"{recipe} must set self.encoder and self.decoder to PyTorch modules")
    built.links  # noqa: B018  (a plain recipe's link is made now, before any weights are loaded)
    return built


@contextmanager
def blamed(recipe: str) -> Iterator[None]:
    """Show an error in a user's recipe as theirs, with their last line that ran."""
    try:
        yield
    except SemcsiError, OSError:
        raise
    except Exception as error:
        if recipe in BUILT_IN:
            raise
        file = Path(recipe.rpartition(":")[0]).expanduser().resolve()
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename) == file]
        place = f" at line {lines[-1]}" if lines else ""
        cause = " ".join(str(error.__cause__ or error).split())[:500]
        raise PluginError(f"{recipe} failed{place}: {type(error).__name__}: {cause}") from error


@torch.no_grad()
def check_recipe(recipe: Recipe, pilots: Pairs) -> None:
    """Find a plain encoder's or decoder's wrong shape now, not after hours of training."""
    link = recipe.eval().links[None]
    if isinstance(link, PlainLink):
        given = unit_power(pilots)[0].reshape(pilots.shape)
        embedding = _checked("encoder", link.encoder, given, (len(given), recipe.embedding_size))
        _checked("decoder", link.decoder, embedding, tuple(given.shape))


def _checked(name: str, half: nn.Module, given: Tensor, shape: tuple[int, ...]) -> Tensor:
    result = half(given)
    if not isinstance(result, Tensor):
        raise PluginError(f"the recipe's {name} returned a {type(result).__name__}, not a tensor")
    if result.shape != shape or result.dtype != torch.float32:
        raise PluginError(
            f"the recipe's {name} turned {list(given.shape)} into {result.dtype} "
            f"{list(result.shape)}; it must return torch.float32 {list(shape)}"
        )
    return result
