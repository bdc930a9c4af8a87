"""Requests and replies of the REST routes."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    SkipValidation,
    Tag,
    ValidationError,
    model_validator,
)

from semcsi.api.wire import parse_shape
from semcsi.errors import InputError, explain
from semcsi.feedback.manifest import Timing
from semcsi.feedback.message import Feedback
from semcsi.radio.axes import ORDERS, SIONNA_AXES, ByteOrder
from semcsi.radio.layout import Layout
from semcsi.reports.config import ReportConfig
from semcsi.reports.framing import stored_config

Numbers = Annotated[list[float], Field(fail_fast=True)]


def _nesting(value: Any) -> str:
    """Picks one branch of a union, so that the error is about the form that was sent."""
    if not isinstance(value, list):
        return "single"
    return "batch" if value and isinstance(value[0], list) else "list"


Embedding = Annotated[
    Annotated[Numbers, Tag("list")] | Annotated[list[Numbers], Field(fail_fast=True), Tag("batch")],
    Discriminator(
        _nesting,
        custom_error_type="embedding",
        custom_error_message="Input should be a list of numbers, or a list of such lists",
    ),
]


Powers = Annotated[
    Annotated[float, Tag("single")] | Annotated[Numbers, Tag("list")],
    Discriminator(
        _nesting,
        custom_error_type="power",
        custom_error_message="Input should be a number, or a list of numbers",
    ),
]


class Schema(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, protected_namespaces=(), defer_build=True
    )


def validate[AnySchema: Schema](schema: type[AnySchema], content: Any) -> AnySchema:
    if not isinstance(content, dict):
        raise InputError("the JSON must be an object")
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise InputError(explain(error)) from None


class ComplexArray(Schema):
    real: list[Any]
    imag: list[Any]


# This only describes the field. Its numbers are read apart from the rest of the request.
Channel = SkipValidation[ComplexArray | list[Any]]


BinaryType = Literal["complex64", "complex128"]


class RawQuery(Schema):
    """What only a binary body needs."""

    shape: str | None = Field(
        default=None, description="Required with a binary body: its lengths, with commas."
    )
    dtype: BinaryType | None = Field(
        default=None, description="Of a binary body: complex64, as by default, or complex128."
    )
    order: ByteOrder | None = Field(
        default=None,
        description="Of a binary body: C if the last axis runs fastest, as by default, or F if the "
        "first does, as in MATLAB. Required when the batch axis is last.",
    )

    def arrays(self) -> list[tuple[tuple[int, ...], str]]:
        """The shape and type of each array in the body."""
        if self.shape is None:
            raise InputError(
                "a binary body needs ?shape= with its lengths: complex128 or transposed bytes "
                "would look just as valid"
            )
        return [(parse_shape(self.shape), self.dtype or "complex64")]


class RawReportQuery(RawQuery):
    interference_shape: str | None = Field(
        default=None,
        description="Of the covariances, whose bytes then follow the channel's in the same order.",
    )
    interference_dtype: BinaryType | None = Field(
        default=None, description="Of those bytes, if it is not that of the channel."
    )

    def arrays(self) -> list[tuple[tuple[int, ...], str]]:
        arrays = super().arrays()
        if self.interference_shape is not None:
            dtype = self.interference_dtype or arrays[0][1]
            arrays.append((parse_shape(self.interference_shape), dtype))
        return arrays


class EncodeRequest(Schema):
    pilots: Channel = Field(
        description="[antenna, pilot], with or without a batch axis in front. "
        "A plain list has a last axis of (real, imaginary)."
    )
    layout: Layout | None = Field(
        default=None,
        description="The order of the antennas. It is 3gpp unless you say otherwise, but the "
        "shapes that Sionna and DeepMIMO make need it stated.",
    )
    bits: int | None = Field(
        default=None, description="Send a payload of this many bits in place of the embedding."
    )
    axes: str | None = Field(
        default=None, description=f"Needed unless the batch is first: {' or '.join(ORDERS)}."
    )


class FeedbackBody(Schema):
    """What the UE replies and the gNB takes."""

    model_id: str = Field(description="Of the bundle that made the feedback.")
    layout: Layout | None = Field(
        default=None, description="The order of the antennas. Required for a precoder or CSI."
    )
    power_db: Powers | None = Field(default=None, description="Scales the CSI.")
    embedding: Embedding | None = Field(default=None, description="[value] or [batch, value].")
    payload: str | Annotated[list[str], Field(fail_fast=True)] | None = Field(
        default=None, description="Hex, in place of the embedding."
    )
    bits: int | None = Field(default=None, description="The size of each payload.")
    site_specific: bool = Field(default=False, description="The bundle is tied to one site.")

    def feedback(self) -> Feedback:
        lists: Any = self.power_db, self.embedding
        return Feedback(
            self.model_id,
            self.layout,
            lists[0],
            lists[1],
            self.payload,
            self.bits,
            self.site_specific,
        )


class BeamRequest(FeedbackBody):
    top_k: int | None = Field(default=None, description="Also list this many candidates.")
    precoder: bool = Field(default=False, description="Also return the beam's precoder.")
    subbands: bool = Field(
        default=False, description="Return a precoder for each subband, [antenna, subband]."
    )


class CsiRequest(FeedbackBody):
    subcarriers: Literal["pilots", "all"] = Field(
        default="pilots", description="Rebuild the channel on the pilots, or on every subcarrier."
    )


class GnbReply(Schema):
    model_id: str
    site_specific: bool = False


class BeamReply(GnbReply):
    beam: int | list[int]
    candidates: list[int] | list[list[int]] | None = None
    scores: list[float] | list[list[float]] | None = Field(
        default=None, description="dB, 0 for the best."
    )
    layout: Layout | None = None
    precoder: ComplexArray | None = Field(
        default=None, description="The UE receives `h @ precoder`."
    )


class CsiReply(GnbReply):
    layout: Layout
    timing: Timing
    csi: ComplexArray


class RankReply(GnbReply):
    rank: int | list[int]


class Configured(Schema):
    config: ReportConfig = Field(strict=False)

    @model_validator(mode="before")
    @classmethod
    def _with_config(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return cls._read_config(cls._gather_config(fields))

    @classmethod
    def _read_config(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return fields

    @classmethod
    def _gather_config(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """A query, and V2's parameters, cannot nest, so there its fields stand among the others."""
        if "config" in fields:
            return fields
        own = cls.model_fields.keys() - ReportConfig.model_fields.keys()
        config = {name: value for name, value in fields.items() if name not in own}
        others = {name: value for name, value in fields.items() if name in own}
        return others | {"config": config} if config else others


class ReportRequest(Configured):
    channel: Channel = Field(
        description="[..., rx, port, tone], or with a history [..., time, rx, port, tone]. All "
        "leading axes are the batch. A plain list has a last axis of (real, imaginary)."
    )
    noise_power: float | list[Any] | None = Field(
        default=None,
        description="The noise variance of one entry, in the channel's units: one number, or one "
        "for each sample (with commas in a query). Rank auto and CQI need it.",
    )
    estimate_noise: float | list[Any] | None = Field(
        default=None,
        description="The variance of the error in one entry of the channel, which is then removed. "
        "One number, or one for each sample.",
    )
    interference: SkipValidation[ComplexArray | list[Any] | None] = Field(
        default=None,
        description="The covariance of what else the UE receives, [..., n, rx, rx], for the band "
        "(n = 1), each subband or each tone. It adds to noise_power.",
    )
    eigenvectors: bool = Field(
        default=False, description="The channel is [..., subband, port, layer] eigenvectors."
    )
    axes: str | None = Field(
        default=None,
        description="A name for each axis, for any other order, such as port,tone,rx,batch. "
        f"sionna stands for {SIONNA_AXES}.",
    )


Counts = int | list[Any] | None


class ReportBody(Configured):
    """What the UE replies and the gNB takes. Lists are nested like the channel's batch axes."""

    format: str = Field(description="Names the bit format and its tables.")
    payload: str | list[Any] = Field(description="Hex, for each sample.")
    bits: Counts = Field(default=None, description="How many bits each payload has.")
    rank: Counts = Field(default=None, description="How many layers each payload has.")
    cqi: Counts = Field(default=None, description="Wideband, 0 to 15, if the noise was given.")
    subband_cqi: Counts = Field(default=None, description="[..., subband].")
    cqi_bits: int | None = Field(default=None, description="What one sample's CQI takes to send.")

    @classmethod
    def _read_config(cls, fields: dict[str, Any]) -> dict[str, Any]:
        format, config = fields.get("format"), fields.get("config")
        if isinstance(format, str) and isinstance(config, dict):
            with suppress(InputError):  # the field's own check finds it again, and names the place
                return fields | {"config": stored_config(format, config)}
        return fields


class PrecodersRequest(ReportBody):
    as_specified: bool = Field(
        default=False,
        description="Leave the layers as the scheme decodes them. For etype2 and type1 these are "
        "the matrices of TS 38.214.",
    )


class PrecodersReply(Schema):
    layout: Layout | list[int]
    precoders: ComplexArray = Field(
        description="[..., subband, port, layer]. The UE receives `channel @ precoders`."
    )


class ChannelReply(Schema):
    layout: Layout | list[int]
    csi: ComplexArray = Field(description="[..., rx, port, tone].")


class IndicesReply(Schema):
    indices: dict[str, Any] | list[Any] = Field(
        description="An object for each sample, in lists that are nested like the batch."
    )


class IndicesRequest(Configured, IndicesReply):
    pass


class ErrorReply(Schema):
    error: str
    code: str
