"""Requests and replies of the REST routes."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError

from semcsi.errors import InputError, explain
from semcsi.feedback.manifest import Timing
from semcsi.feedback.message import Feedback
from semcsi.radio.layout import Layout
from semcsi.radio.shapes import ORDERS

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


AnySchema = TypeVar("AnySchema", bound=Schema)


def validate(schema: type[AnySchema], content: Any) -> AnySchema:
    if not isinstance(content, dict):
        raise InputError("the JSON must be an object")
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        raise InputError(explain(error)) from None


class ComplexArray(Schema):
    real: list[Any]
    imag: list[Any]


class EncodeOptions(Schema):
    layout: Layout = Field(default="3gpp", description="The order of the antennas.")
    bits: int | None = Field(
        default=None, description="Send a payload of this size, not the embedding."
    )
    axes: str | None = Field(
        default=None, description=f"Settles an ambiguous shape: {', or '.join(ORDERS)}."
    )


class EncodeQuery(EncodeOptions):
    shape: str | None = Field(
        default=None, description="Required with a binary body: `batch,64,43`."
    )


class EncodeRequest(EncodeOptions):
    pilots: ComplexArray | list[Any] = Field(
        description="[antenna, pilot], with or without a batch axis. "
        "A plain list has a last axis of (real, imaginary)."
    )


class FeedbackBody(Schema):
    """What the UE replies and the gNB takes."""

    model_id: str
    layout: Layout | None = Field(default=None, description="Required for a precoder or CSI.")
    power_db: Powers | None = Field(default=None, description="Scales the CSI.")
    embedding: Embedding | None = None
    payload: str | Annotated[list[str], Field(fail_fast=True)] | None = Field(
        default=None, description="Hex."
    )
    bits: int | None = None
    site_specific: bool = False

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


class CsiRequest(FeedbackBody):
    subcarriers: Literal["pilots", "all"] = "pilots"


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


class ErrorReply(Schema):
    error: str
    code: str
