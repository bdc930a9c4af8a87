"""The schemes that a process knows. This is the only module of the core that names any."""

from copy import copy
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any
from uuid import UUID, uuid4

from pydantic import BaseModel

from semcsi.errors import InputError, UnsupportedError
from semcsi.plugins import load_class

BUILT_IN = {
    "paths": "semcsi.reports.paths.scheme:Paths",
    "etype2": "semcsi.reports.standard.etype2:ETypeII",
    "type1": "semcsi.reports.standard.type1:TypeI",
}
DEFAULT = "paths"


class NoOptions(BaseModel):
    pass


@dataclass(frozen=True)
class Entry:
    """A scheme's class, or an object of it with the user's settings."""

    name: str
    prototype: Any = field(compare=False)
    token: UUID = field(default_factory=uuid4)
    """Tells two objects of one class apart, and stays the same through a pickle."""

    def __repr__(self) -> str:
        return self.name

    @property
    def options(self) -> type[BaseModel]:
        """The model of the scheme's own parameters."""
        return getattr(self.prototype, "Options", NoOptions)

    def instance(self) -> Any:
        return self.prototype() if isinstance(self.prototype, type) else copy(self.prototype)


_loaded: dict[str, Entry] = {}


@cache
def _built_in(name: str) -> Entry:
    return Entry(name, resolve_name(BUILT_IN[name]))


def scheme_names() -> list[str]:
    return [*BUILT_IN, *_loaded]


def known(scheme: str | Entry) -> Entry | None:
    """The scheme of this name, if any. It never opens a file, so the name may come from anyone."""
    if isinstance(scheme, Entry):
        return scheme
    return _built_in(scheme) if scheme in BUILT_IN else _loaded.get(scheme)


def find(scheme: str | Entry) -> Entry:
    if (entry := known(scheme)) is None:
        raise UnsupportedError(
            f"scheme is {scheme!r:.60}; the known ones are {', '.join(scheme_names())}. Add "
            "your own with --scheme FILE.py:Class, or in Python give the object"
        )
    return entry


def owner_of(option: str) -> str | None:
    """The name of a known scheme that has this parameter."""
    return next(
        (name for name in scheme_names() if option in find(name).options.model_fields), None
    )


def register(target: str) -> Entry:
    """Make the class of FILE.py:Class known to this process under its own name."""
    found, name = load_class(target), target.rpartition(":")[2]
    if name in BUILT_IN or _loaded.setdefault(name, Entry(name, found)).prototype is not found:
        raise InputError(f"two schemes are called {name}; rename the class of {target}")
    return _loaded[name]


def _formats(scheme: Any) -> list[str | None]:
    return [getattr(scheme, name, None) for name in ("format", "channel_format")]


def name_or_entry(value: Any) -> str | Entry:
    """A configuration's `scheme`: a name as it is, and a class or an object wrapped."""
    if isinstance(value, str | Entry):
        return value
    if not (hasattr(value, "encode") or hasattr(value, "encode_modes")):
        raise InputError("scheme must be a name, or an object with `encode` and `decode` methods")
    kind = value if isinstance(value, type) else type(value)
    for name, place in BUILT_IN.items():
        is_ours = place == f"{kind.__module__}:{kind.__name__}"
        if is_ours and (value is kind or _formats(value) == _formats(kind())):
            return name
    return Entry(kind.__name__, copy(value))
