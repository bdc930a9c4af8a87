"""What feedback and reports share: a batch is indexed, split, worked on and joined in one way."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from copy import copy
from types import UnionType
from typing import Any, ClassVar, Self

import numpy as np

from semcsi.errors import InputError, ModelMismatchError, SemcsiError, ShapeError
from semcsi.radio.types import Array


class Message(ABC):
    """What travels from the UE to the gNB, for one sample or for a batch."""

    __slots__ = ()
    NOUN: ClassVar[str]
    JSON_TYPES: ClassVar[dict[str, type | UnionType]]
    """Every field, in the order in which it is written."""
    REQUIRED: ClassVar[tuple[str, ...]]
    PER_SAMPLE: ClassVar[tuple[str, ...]]
    """The fields that have an entry for each sample."""
    MAKER: ClassVar[tuple[str, ...]]
    """The fields that say what made the message, and so what can decode it."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of the batch; empty for one sample."""

    @abstractmethod
    def _array(self, name: str) -> Array:
        """A field of `PER_SAMPLE`, with the batch's axes first."""

    @abstractmethod
    def _kind(self) -> dict[str, object]:
        """What a batch states once for all of its samples."""

    @classmethod
    @abstractmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        """From parsed JSON that has the names and types of `JSON_TYPES`."""

    def __len__(self) -> int:
        """How many samples there are, over all batch axes."""
        return math.prod(self.shape)

    def __getitem__(self, index: Any) -> Self:
        """Some of the samples, indexed as an array of the batch's shape would be."""
        columns = self._columns()
        if isinstance(index, int | slice) and not self.shape:
            raise TypeError(f"the {self.NOUN} of a single sample has no batch axis")
        # Making arrays of all the samples for each one would take quadratic time in a loop.
        if not (isinstance(index, int | slice) and len(self.shape) == 1 and len(self) > 1):
            columns = self._arrays()
        part = self._with({name: values[index] for name, values in columns.items()})
        if not len(part):
            raise ShapeError(f"that part of the {self.NOUN} is empty")
        return part

    def reshape(self, shape: tuple[int, ...]) -> Self:
        """The same samples, with another shape of batch."""
        axes = len(self.shape)
        return self._with(
            {
                name: values.reshape(shape + values.shape[axes:])
                for name, values in self._arrays().items()
            }
        )

    def split(self, size: int) -> Iterator[Self]:
        """Flat batches of at most `size` samples."""
        flat = self._flat()
        if len(flat) <= size:
            return iter([flat])
        return (flat[start : start + size] for start in range(0, len(flat), size))

    def part(self, span: range) -> Self:
        """The samples at these places in the flattened batch. All of them keep their shape."""
        return self if len(span) == len(self) else self._flat()[span.start : span.stop]

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        """Samples and batches that were made in the same way, as one flat batch."""
        flat = [part._flat() for part in parts]
        if not flat:
            raise InputError(f"there is no {cls.NOUN} to join")
        if len(flat) == 1:
            return flat[0]
        cls._check_alike(flat)
        arrays = [part._arrays() for part in flat]
        return flat[0]._with(
            {name: np.concatenate([part[name] for part in arrays]) for name in arrays[0]}
        )

    @classmethod
    def assemble(cls, parts: Sequence[Self], shape: tuple[int, ...]) -> Self:
        """The message of a batch of `shape`, from its parts in order."""
        return parts[0] if parts[0].shape == shape else cls.join(parts).reshape(shape)

    def fields(self) -> dict[str, Any]:
        """As `to_json`, but with arrays left as they are."""
        return {
            name: value
            for name in self.JSON_TYPES
            if (value := getattr(self, name)) is not None and value is not False
        }

    def to_json(self) -> dict[str, Any]:
        """The UE's reply, which is also the content of a file."""
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in self.fields().items()
        }

    @classmethod
    def from_json(cls, content: Any) -> Self:
        """The inverse of `to_json`, from parsed JSON."""
        if not isinstance(content, dict):
            raise InputError(f"the {cls.NOUN} must be a JSON object")
        if unknown := content.keys() - cls.JSON_TYPES:
            raise InputError(f"unknown field {min(unknown)!r:.40}; give the UE's reply as it is")
        for name, kind in cls.JSON_TYPES.items():
            value = content.get(name)
            if (value is not None or name in cls.REQUIRED) and not isinstance(value, kind):
                raise InputError(f"the {cls.NOUN} needs `{name}`, as the UE sent it")
        return cls._from_fields(content)

    @classmethod
    def _check_alike(cls, parts: Sequence[Self]) -> None:
        def kind(part: Self) -> dict[str, object]:
            has = {name: "one" if name in part._columns() else "none" for name in cls.PER_SAMPLE}
            return part._kind() | has

        expected = kind(parts[0])
        for index, part in enumerate(parts):
            for name, value in kind(part).items():
                if value != expected.get(name):
                    raise (ModelMismatchError if name.startswith(cls.MAKER) else InputError)(
                        f"parts with different {name} cannot be joined: part 0 has "
                        f"{expected.get(name)!s:.60} and part {index} has {value!s:.60}; decode "
                        "them apart, or make them again in the same way"
                    )

    def _flat(self) -> Self:
        return self if len(self.shape) == 1 else self.reshape((len(self),))

    def _columns(self) -> dict[str, Any]:
        return {
            name: values for name in self.PER_SAMPLE if (values := getattr(self, name)) is not None
        }

    def _arrays(self) -> dict[str, Array]:
        return {name: self._array(name) for name in self._columns()}

    def _with(self, columns: dict[str, Any]) -> Self:
        """A copy with other samples. Text and a single sample's numbers become plain Python."""
        other = copy(self)
        for name, values in columns.items():
            if isinstance(values, np.ndarray | np.generic):
                values = values.tolist() if values.dtype == object or not values.ndim else values
            object.__setattr__(other, name, values)
        return other


def spans(samples: int, size: int) -> Iterator[range]:
    """The places of a batch's samples, at most `size` at a time."""
    return (range(start, min(start + size, samples)) for start in range(0, samples, size))


def each_part[Part: Sized, Result](
    parts: Iterable[Part], work: Callable[[Part], Result]
) -> Iterator[Result]:
    """`work` on each part of a batch. An error names its sample by the place in the whole batch."""
    start = 0
    for part in parts:
        try:
            result = work(part)
        except SemcsiError as error:
            raise error.counted_from(start) from error.__cause__
        start += len(part)
        yield result


def stack(parts: Iterable[Array], shape: tuple[int, ...]) -> Array:
    """Arrays [sample, ...] as one with a batch of `shape`, holding only one part beside it."""
    result, start = None, 0
    for part in parts:
        if result is None:
            result = np.empty((math.prod(shape), *part.shape[1:]), part.dtype)
        result[start : start + len(part)] = part
        start += len(part)
    assert result is not None
    return result.reshape(shape + result.shape[1:])
