"""The names of the sources of channels."""

from pathlib import Path

from semcsi.data.formats import SUFFIXES, UNREAD
from semcsi.errors import InputError

CDL_MODELS = {f"cdl-{letter}": f"CDL-{letter.upper()}" for letter in "abcde"}
TR38901_MODELS = {"uma": "UMa", "umi": "UMi", "rma": "RMa", **CDL_MODELS}
"""Each with its name as TR 38.901 and Sionna write it."""
BUILT_IN = ("sample", "campus", "clusters")


def names_a_file(name: str) -> bool:
    """Whether `name` is a file of channels, or was meant to be one."""
    path = Path(name)
    return path.is_file() or (path.suffix.lower() in (*SUFFIXES, *UNREAD) and not path.is_dir())


def known_name(name: str) -> str | None:
    """`name` in lower case, unless the user has a DeepMIMO scenario that is called so."""
    folders = Path(name), Path("deepmimo_scenarios", name.lower())
    return None if any((folder / "params.json").exists() for folder in folders) else name.lower()


def unknown_source(name: str) -> InputError:
    return InputError(
        f"{name!r:.100} is no file or folder, and none of "
        f"{', '.join([*BUILT_IN, *TR38901_MODELS])}. If it is a DeepMIMO scenario that is not on "
        "disk, add --download"
    )
