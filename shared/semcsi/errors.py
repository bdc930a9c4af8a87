"""The one exception tree. Each class has the stable `code` and HTTP status that REST uses."""

import re
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:  # the command line imports this module even for --help
    from pydantic import ValidationError

SAMPLE = re.compile(r"(?<=\bsample )\d+")


class SemcsiError(Exception):
    """Base of every error that semcsi raises on purpose."""

    code = "error"
    status = 500

    def counted_from(self, sample: int) -> Self:
        """This error, for a part of a batch that starts at `sample`."""
        return type(self)(SAMPLE.sub(lambda place: str(int(place[0]) + sample), str(self), count=1))


class InputError(SemcsiError, ValueError):
    """The caller's data or options cannot be used."""

    code = "invalid_input"
    status = 422


class ShapeError(InputError):
    """An array's shape does not fit the model, or fits it in more than one way."""

    code = "invalid_shape"


class MalformedError(InputError):
    """A body or file cannot be parsed."""

    code = "malformed"
    status = 400


class UnsupportedError(InputError):
    """The bundle or scheme does not offer this payload size, task or configuration."""

    code = "unsupported"


class ModelMismatchError(InputError):
    """The feedback was made by another model."""

    code = "model_mismatch"
    status = 409


class TooLargeError(InputError):
    """A request, or its reply, is past a stated limit."""

    code = "too_large"
    status = 413


class NotFoundError(SemcsiError):
    """No such route or model."""

    code = "not_found"
    status = 404


class WrongMethodError(SemcsiError):
    """The route takes another HTTP method."""

    code = "wrong_method"
    status = 405


class UnauthorizedError(SemcsiError):
    """The API key is missing or wrong."""

    code = "unauthorized"
    status = 401


class StalledError(SemcsiError):
    """A request's body did not arrive in time."""

    code = "stalled"
    status = 408


class OverloadedError(SemcsiError):
    """The service is at its limit of work in flight; try again shortly."""

    code = "overloaded"
    status = 503


class UnreachableError(SemcsiError):
    """A service did not answer, or is not a semcsi service."""

    code = "unreachable"
    status = 502


class BundleError(SemcsiError):
    """A model bundle is missing, damaged or of an unknown format."""

    code = "bad_bundle"


class PluginError(SemcsiError):
    """A user's own scheme or recipe raised an error, or returned what it may not."""

    code = "plugin_error"


def from_code(code: str, message: str) -> SemcsiError:
    """Rebuild the error that a service reported."""
    kinds: list[type[SemcsiError]] = SemcsiError.__subclasses__()
    kinds += InputError.__subclasses__()
    return next((kind for kind in kinds if kind.code == code), SemcsiError)(message)


def explain(error: ValidationError) -> str:
    """The first of pydantic's complaints in one short line; all of them can take megabytes."""
    problems = error.errors(include_url=False, include_input=False)
    # A misspelt name also shows as a missing one, and the misspelling is the cause.
    first = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    place = ".".join(str(part)[:40] for part in first["loc"][:4])
    if first["type"] == "extra_forbidden":
        return f"unknown field {place!r}"
    message = first["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
