"""Finds and decodes JSON in a file that a wrapper script may have added lines to."""

import re
from typing import TypeVar

import msgspec

from reconciler.model.errors import ReadError

T = TypeVar("T")

# An opening bracket that JSON could follow, which `[command]terraform show` and `[INFO]` are not.
_START = re.compile(rb'^[ \t]*(?:\{\s*(?:["}]|\Z)|\[\s*(?:[{\[\]"]|\Z))', re.MULTILINE)
_ADJACENT = re.compile(rb"\s*[{\[]\s*[\"{}\]]")
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")
_RAW = msgspec.json.Decoder(msgspec.Raw)


class JsonError(ValueError):
    """JSON that cannot be used. It says what is wrong and where, and never quotes the content, which may be secret."""


def has_json(data: bytes) -> bool:
    return _START.search(data) is not None


def decode(data: bytes | msgspec.Raw | memoryview, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(data)
    except msgspec.ValidationError as error:
        raise JsonError(f"its JSON has an unexpected shape: {error}") from None
    except msgspec.DecodeError as error:
        cause = "it is cut short" if "truncated" in str(error) else str(error).replace("JSON is malformed", "bad JSON")
        raise JsonError(cause) from None
    except UnicodeDecodeError:
        raise JsonError("it is neither UTF-8 nor UTF-16; save it again as UTF-8") from None
    except RecursionError:
        raise JsonError("its JSON is nested too deeply") from None


def decode_reply(reply: bytes, kind: type[T]) -> T:
    """Decodes what a service has answered. Raises ReadError."""
    try:
        return decode(reply, msgspec.json.Decoder(kind))
    except JsonError as error:
        raise ReadError(f"the reply could not be understood: {error}") from None


def decode_one(data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """The file's one JSON document."""
    try:
        return decode(data, decoder)
    except JsonError:
        found = documents(data)
    if len(found) > 1:
        raise JsonError(f"it contains {len(found)} JSON documents, and one is expected")
    return decode(found[0], decoder)


def documents(data: bytes) -> list[memoryview]:
    """Every JSON document in the file, without the lines before, between and after them."""
    found: list[memoryview] = []
    position = 0
    while start := (found and _ADJACENT.match(data, position)) or _START.search(data, position):
        rest = memoryview(data)[start.start() :]
        try:
            decode(rest, _RAW)
        except JsonError as error:
            if not (trailing := _TRAILING.search(str(error))):
                raise
            rest = rest[: int(trailing[1]) - 1]
        found.append(rest)
        position = start.start() + len(rest)
        # These can only be the remains of a document whose beginning is lost.
        if data[position : position + 1] in (b",", b"}", b"]"):
            raise JsonError("its beginning is missing")
    if not found:
        raise JsonError("it is empty" if not data.strip() else "it contains no JSON")
    return found
