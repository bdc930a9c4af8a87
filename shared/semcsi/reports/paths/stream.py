"""A payload, and the room needed to code it."""

from typing import Any

import numpy as np

from semcsi.radio.compiled import record_type
from semcsi.reports.paths.model import KERNELS, MAX_PATHS, MAX_SLOTS
from semcsi.reports.paths.rangecoder import CODER_FIELDS

# A ring or slot as it was coded, which is what the factors are fitted to.
CHOICE = record_type(("rows", np.int32, 3), *((name, np.int32) for name in ("low", "high", "made")))
STREAM = record_type(
    *CODER_FIELDS,
    ("nudges", np.int64),  # how many spare bits follow the paths
    ("signs", np.int64),  # those bits
    ("mix", np.int64, (3, MAX_PATHS, KERNELS)),
    ("chosen", np.int64),
    ("choices", CHOICE, MAX_PATHS * (MAX_SLOTS + 1)),
)
Stream = Any  # one record of STREAM


def new_stream(bits: int) -> Stream:
    stream: Stream = np.zeros(1, STREAM)[0]
    stream.bits = bits
    return stream


def load_payload(stream: Stream, payload: str) -> None:
    stream.decoding = 1
    stream.digits[: len(payload)] = np.frombuffer(payload.encode(), np.uint8)[::-1] & 1


def payload_of(stream: Stream) -> str:
    characters = stream.digits[: stream.bits][::-1] + ord("0")
    return bytes(characters.astype(np.uint8)).decode()
