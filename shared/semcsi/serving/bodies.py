"""Request bodies as clients send them: compressed, or of another kind than the route expects."""

import gzip
import io
import re
import zlib
from typing import Any

from semcsi.api import wire
from semcsi.errors import InputError, MalformedError
from semcsi.serving import parsing

NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1f]")
UTF16 = re.compile(rb"\xff\xfe\{\0|\xfe\xff\0\{|\{\0.\0|\0\{\0", re.DOTALL)


def inflate(body: bytes, encoding: bytes, most: int) -> bytes | None:
    """Undo a Content-Encoding, unless that makes over `most` bytes."""
    try:
        if encoding in (b"gzip", b"x-gzip"):
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(most + 1)
        elif encoding == b"deflate":
            # It should have zlib's header (RFC 1950), which .NET and others leave out.
            framed = body[:1] and body[0] & 15 == 8 and int.from_bytes(body[:2]) % 31 == 0
            inflater = zlib.decompressobj(zlib.MAX_WBITS if framed else -zlib.MAX_WBITS)
            body = inflater.decompress(body, most + 1)
            if len(body) <= most and (inflater.unused_data or not inflater.eof):
                raise EOFError("it does not end where the data do")
        else:
            raise InputError(f"Content-Encoding is {encoding!r:.30}; use gzip, deflate or none")
    except (OSError, EOFError, zlib.error) as error:
        raise MalformedError(f"the body is not valid {encoding.decode()}: {error}") from None
    return body if len(body) <= most else None


def read_object(text: bytes, if_binary: str, *, arrays: bool) -> dict[str, Any]:
    """A request's JSON. `if_binary` is the advice for a body that turns out not to be text."""
    try:
        fields = parsing.loads_with_arrays(text) if arrays else wire.loads(text)
    except InputError:
        if text.startswith(b"--") and b"content-disposition" in text[:500].lower():
            cause = "is a multipart form; send the content itself, as curl does with --data-binary"
        elif text.startswith(b"\x1f\x8b"):
            cause = "looks compressed; say so with `Content-Encoding: gzip`"
        elif NOT_TEXT.search(text, 0, 2**16) and not UTF16.match(text):
            cause = f"is binary, not JSON; {if_binary}"
        else:
            raise
        raise MalformedError(f"the body {cause}") from None
    if not isinstance(fields, dict):
        raise InputError("the JSON must be an object")
    return fields
