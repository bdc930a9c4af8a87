"""The stated limits of one request."""

from semcsi.errors import TooLargeError

MAX_BATCH = 1024
MAX_UE_BODY_BYTES = 32 * 2**20
MAX_GNB_BODY_BYTES = 2**20
MAX_REPLY_ENTRIES = 2**22
"""Complex CSI entries in one reply: 1,024 samples on the pilots, or 128 on all subcarriers."""


def check_batch(samples: int) -> None:
    if samples > MAX_BATCH:
        raise TooLargeError(f"the batch has {samples} samples; send at most {MAX_BATCH} at once")
