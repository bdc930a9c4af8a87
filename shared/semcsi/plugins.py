"""A user's own class, named as FILE.py:Class."""

import hashlib
import importlib.util
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from semcsi.errors import InputError, PluginError


def load_class(target: str) -> type[Any]:
    """Run FILE.py, once in a process, and return its Class. It may import the files beside it.

    This runs the user's code, so `target` must never come from a request or a stored file.
    """
    file, _, name = target.rpartition(":")
    path = Path(file).expanduser().resolve()
    if path.suffix != ".py" or not name.isidentifier():
        raise InputError(f"{target!r} does not name a class; write it as FILE.py:Class")
    if not path.is_file():
        raise InputError(f"{file} is not a file")
    key = f"semcsi_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    if key not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(key, path)
        # Dataclasses and pickle look a class's module up by its name.
        sys.modules[key] = module = importlib.util.module_from_spec(spec)
        sys.path.append(str(path.parent))
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            del sys.modules[key]
            raise blame(f"loading {file}", error) from error
    found = getattr(sys.modules[key], name, None)
    if not isinstance(found, type):
        raise InputError(f"{file} has no class {name}")
    return found


def call(what: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Run the user's code. It may refuse its input, and any other error is shown as its own."""
    try:
        return function(*arguments)
    except InputError:
        raise
    except Exception as error:
        raise blame(what, error) from error


def blame(what: str, error: Exception) -> PluginError:
    """`error` as the fault of the user's code, with the last line of theirs that ran."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    frames = [frame for frame in frames if not frame.filename.startswith("<")]
    theirs = [frame for frame in frames if frame.filename == frames[0].filename]
    place = f" at {Path(theirs[-1].filename).name}, line {theirs[-1].lineno}" if theirs else ""
    return PluginError(f"{what} failed{place}: {type(error).__name__}: {error}"[:1000])
