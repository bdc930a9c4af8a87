"""Which configurations of reports a comparison scores."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from semcsi.errors import InputError, PluginError, SemcsiError
from semcsi.evaluation.schemes.angle_delay import AngleDelay
from semcsi.reports import registry
from semcsi.reports.config import ReportConfig

BASELINES = "etype2", AngleDelay.__name__
"""What the other schemes are held against: for precoders, and for the channel."""
PRECODER_OBJECTIVES = "rate", "sgcs"
BUDGETS = (32, 48, 64, 96, 128, 192, 256, 384)
CHANNEL_BUDGETS = (64, 128, 256, 512, 1024)
Fields = dict[str, Any]


@dataclass(frozen=True)
class Contender:
    """A scheme, and what it says of itself. One that only the services know says nothing."""

    scheme: str | registry.Entry
    required: bool
    """Whether the caller named it."""

    def attribute(self, name: str, default: Any = None) -> Any:
        entry = registry.known(self.scheme)
        return getattr(entry.prototype, name, default) if entry else default

    @property
    def title(self) -> str:
        return str(self.attribute("title", self.scheme))

    @property
    def is_standard(self) -> bool:
        return self.attribute("largest_pmi") is not None

    def serves(self, objective: str) -> bool:
        method = "decode_channel" if objective == "channel" else "decode"
        return not registry.known(self.scheme) or self.attribute(method) is not None

    def takes(self, option: str) -> bool:
        entry = registry.known(self.scheme)
        return option in entry.options.model_fields if entry else not registry.owner_of(option)


@dataclass(frozen=True)
class Setting:
    """One size of a scheme, under one objective."""

    contender: Contender
    name: str
    """Such as `128 bits`; empty if the scheme has only one size."""
    config: ReportConfig
    format: str


@dataclass
class Plan:
    """Lists the settings, and tries each on one user, so that a refusal comes at once.

    What the caller named must work. Of the defaults, what a scheme refuses is left out, and listed.
    """

    fields: Fields
    """Of every configuration."""
    options: Fields
    """Each goes to the schemes that have it."""
    sizes: dict[str, Sequence[Any]]
    """The values that the caller named for `bits`, or for an option that sets a scheme's size."""
    objectives: Sequence[str]
    attempt: Callable[[ReportConfig], str]
    """Makes one report, reads it, and returns its format."""
    settings: list[Setting] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """With the reason for each."""

    def add_schemes(self, schemes: Sequence[Any]) -> None:
        """A user's own schemes get all built-in ones beside them, unless one of those is named."""
        contenders = [Contender(registry.name_or_entry(s), True) for s in _distinct(schemes)]
        if not any(contender.scheme in registry.BUILT_IN for contender in contenders):
            contenders += [Contender(name, False) for name in registry.BUILT_IN]
        if "channel" in self.objectives:
            contenders.append(Contender(registry.name_or_entry(AngleDelay), False))
        self._check_names(contenders)
        for contender in contenders:
            self._add(contender)

    def _check_names(self, contenders: list[Contender]) -> None:
        taken = {"ideal", "uncompressed"}
        for contender in contenders:
            if clash := taken & (names := {str(contender.scheme), contender.title}):
                raise InputError(f"two methods are called {min(clash)}; give each its own class")
            taken |= names
        for option in (self.options | self.sizes).keys() - {"bits"}:
            if not any(contender.takes(option) for contender in contenders):
                owner = registry.owner_of(option)
                remedy = f"; add the scheme {owner}" if owner else ""
                raise InputError(f"none of these schemes has a parameter {option}{remedy}")

    def _add(self, contender: Contender) -> None:
        objectives = self.objectives
        if contender.is_standard:
            # It gets whichever objective does better. With one layer they are the same.
            objectives = PRECODER_OBJECTIVES[: 1 if self.fields["rank"] == 1 else 2]
        served = [aim for aim in objectives if contender.serves(aim)]
        before = len(self.settings)
        refusals: dict[str, SemcsiError] = {}
        for objective in served or objectives:
            refusals |= self._add_sizes(contender, objective)
        if len(self.settings) > before:
            self.left_out |= {f"{contender.title}, {size}": str(e) for size, e in refusals.items()}
        elif contender.required:
            raise next(iter(refusals.values()))
        else:
            self.left_out[contender.title] = str(next(iter(refusals.values())))

    def _add_sizes(self, contender: Contender, objective: str) -> dict[str, SemcsiError]:
        """Adds the sizes that the scheme accepts, and returns its refusals of the others."""
        fields = self.fields | {"scheme": contender.scheme, "objective": objective}
        fields |= {name: value for name, value in self.options.items() if contender.takes(name)}
        swept = self._swept(contender, objective)
        unsized = None
        if "bits" in swept and "bits" not in self.sizes and _may_set_its_size(fields):
            unsized = self._try(contender, fields, {})
            if unsized is None:
                return {}

        tried = {_name(size): self._try(contender, fields, size) for size in _product(swept)}
        errors = {size: error for size, error in tried.items() if error}
        _raise_any_fault(list(errors.values()), unsized if errors == tried else None)
        # Named sizes are meant for all schemes, so a user's own or a baseline may lack some.
        if errors and swept.keys() & self.sizes.keys() and contender.scheme in registry.BUILT_IN:
            raise next(iter(errors.values()))
        return errors

    def _swept(self, contender: Contender, objective: str) -> dict[str, Sequence[Any]]:
        """The fields that set the scheme's size, with the values to score."""
        budgets = CHANNEL_BUDGETS if objective == "channel" else BUDGETS
        usual = contender.attribute("sizes", {} if contender.is_standard else {"bits": budgets})
        return {
            name: [self.options[name]] if name in self.options else self.sizes.get(name, values)
            for name, values in usual.items()
        }

    def _try(self, contender: Contender, fields: Fields, size: Fields) -> SemcsiError | None:
        try:
            config = ReportConfig(**fields | size)
            self.settings.append(Setting(contender, _name(size), config, self.attempt(config)))
        except (InputError, PluginError) as error:
            return error
        return None


def _distinct(schemes: Sequence[Any]) -> list[Any]:
    return [scheme for place, scheme in enumerate(schemes) if scheme not in schemes[:place]]


def _product(swept: dict[str, Sequence[Any]]) -> Iterator[Fields]:
    for values in itertools.product(*swept.values()):
        yield dict(zip(swept, values, strict=True))


def _name(size: Fields) -> str:
    return ", ".join(f"{v} bits" if name == "bits" else f"{name} {v}" for name, v in size.items())


def _may_set_its_size(fields: Fields) -> bool:
    """A scheme with a default budget takes budgets."""
    try:
        return ReportConfig(**fields).bits is None
    except InputError:
        return False


def _raise_any_fault(errors: list[SemcsiError], unsized: SemcsiError | None) -> None:
    """Raise an error of the scheme's code, as against a refusal, with no other hidden behind it.

    Args:
        errors: at its sizes, from the smallest. A budget that the caller never named may only be
            too small, so the largest tells most.
        unsized: its error without a budget, if it worked with none of them either.
    """
    faults = [error for error in errors if isinstance(error, PluginError)]
    if not (faults or isinstance(unsized, PluginError)):
        return
    sized = (faults or errors)[-1]
    if unsized is None or str(unsized) == str(sized):
        raise sized
    cause = unsized.__cause__ or sized.__cause__
    raise PluginError(f"without a budget, {unsized}; with one, {sized}") from cause
