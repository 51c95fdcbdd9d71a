"""Every way to spoil one thing that a run reads: failing, empty, cut short, or missing a field."""

import json
import re
from contextlib import contextmanager
from dataclasses import replace

from tests.standin.loopback import json_reply

TIMES = re.compile(r"\d{4}-\d\d-\d\dT[\d:]+Z")


def fields_of(value, path=()):
    """The rows of a list count as one."""
    if isinstance(value, list):
        for item in value:
            yield from fields_of(item, path)
    elif isinstance(value, dict):
        for key, member in value.items():
            yield (*path, key)
            yield from fields_of(member, (*path, key))


def without(value, path):
    if isinstance(value, list):
        return [without(item, path) for item in value]
    if not isinstance(value, dict):
        return value
    key, *rest = path
    return {name: without(each, rest) if name == key else each for name, each in value.items() if name != key or rest}


def spoilt_versions(data, *, skip=()):
    """By name. `skip` has fields to leave alone, with all below them."""
    versions = {"empty": b"", "cut short": data[: len(data) // 2], "an empty object": b"{}"}
    document = json.loads(data)
    if isinstance(document, dict) and document.get("value"):
        versions["an empty list"] = b'{"value": []}'
    for path in dict.fromkeys(fields_of(document)):
        if set(skip).isdisjoint(path):
            versions[f"without {path[-1]} ({'.'.join(path)})"] = json.dumps(without(document, path)).encode()
    return versions


def request_of(call):
    return f"{call.method} {TIMES.sub('', call.path_with_query)}"


def replies_to(standin, run):
    """What ARM and Graph answer during `run()`, by request."""
    replies = {}

    def note(call, reply):
        if call.caller:
            replies.setdefault(request_of(call), reply)
        return reply

    standin.tamper = note
    result = run()
    standin.tamper = lambda _, reply: reply
    return result, replies


def reply_faults(standin, replies, *, skip=()):
    """(name, context manager) for each way to spoil each reply. A fault lasts, so that no retry gets past it."""

    @contextmanager
    def answering(request, spoilt):
        standin.tamper = lambda call, reply: replace(spoilt) if request_of(call) == request else reply
        yield
        standin.tamper = lambda _, reply: reply

    for request, reply in replies.items():
        for status in (400, 403, 500):
            failure = json_reply({"error": {"code": "Spoilt", "message": "Spoilt."}}, status)
            yield f"{request}: {status}", answering(request, failure)
        for name, body in spoilt_versions(reply.body, skip=skip).items():
            yield f"{request}: {name}", answering(request, replace(reply, body=body))


def file_faults(paths, *, fields=True):
    @contextmanager
    def holding(path, spoilt):
        whole = path.read_bytes()
        path.write_bytes(spoilt)
        yield
        path.write_bytes(whole)

    for path in paths:
        for name, data in spoilt_versions(path.read_bytes()).items():
            if fields or not name.startswith("without"):
                yield f"{path.name}: {name}", holding(path, data)
