"""Reads the parts of an HTTP request. A fault in one is a 4xx reply."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any, TypeVar

import azure.functions as func
import msgspec

from reconciler.functions.replies import CONTENT_TYPES, ProblemError
from reconciler.model import ids, limits
from reconciler.model.errors import InputError
from reconciler.model.filters import NAME_FILTERS, Filters, is_scope_name, scope_named
from reconciler.model.findings import Kind, Severity
from reconciler.reports.visit import PageVisit
from reconciler.transport.files import to_utf8

T = TypeVar("T")

FILTERS = ("kind", "severity", *(each.parameter for each in NAME_FILTERS), "scope")
# These carry the function key.
KEY_PARAMETERS = ("code", "clientId")
_OF_PEOPLE = ("principal", "created_by")


@contextmanager
def as_bad_request(what: str = "") -> Iterator[None]:
    try:
        yield
    except (InputError, ValueError) as error:
        raise ProblemError(HTTPStatus.BAD_REQUEST, str(error), what or None) from None


def body_of(request: func.HttpRequest) -> bytes:
    body = request.get_body() or b""
    if len(body) > limits.REQUEST_BODY:
        raise ProblemError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body: {limits.too_large(limits.REQUEST_BODY)}")
    return to_utf8(body)


def only_parameters(request: func.HttpRequest, *known: str) -> None:
    """Refuses unknown parameters: a misspelt filter would otherwise be taken for no filter."""
    if unknown := sorted(set(request.params) - {*known, *KEY_PARAMETERS}):
        raise ProblemError(
            HTTPStatus.BAD_REQUEST, f"Unknown parameter {unknown[0]!r}. Known: {', '.join(known) or 'none'}."
        )


def visit_of(request: func.HttpRequest, visit: PageVisit, filters: Collection[str], *others: str) -> PageVisit:
    """For a page. Mail and chat programs add parameters to links, so it names unknown ones and does not refuse them."""
    unknown = sorted(set(request.params) - {*filters, *others, *KEY_PARAMETERS})
    return visit._replace(
        is_served=True,
        query={name: value for name, value in request.params.items() if name in filters},
        ignored=[name for name in unknown if not name.lower().startswith("utm_")],
    )


def listed(request: func.HttpRequest, name: str, parse: Callable[[str], T]) -> tuple[T, ...]:
    with as_bad_request(name):
        return tuple(parse(item.strip()) for item in request.params[name].split(",")) if name in request.params else ()


def single(request: func.HttpRequest, name: str, parse: Callable[[str], T], default: T) -> T:
    with as_bad_request(name):
        return parse(request.params[name]) if name in request.params else default


def switch(request: func.HttpRequest, name: str) -> bool:
    return single(request, name, lambda text: msgspec.convert(text, bool, strict=False), False)


def format_of(request: func.HttpRequest, default: str, known: Collection[str] = CONTENT_TYPES) -> str:
    if (name := str(request.params.get("format", default))) not in known:
        raise ProblemError(HTTPStatus.BAD_REQUEST, f"format: choose from {', '.join(known)}")
    return name


def filters_of(request: func.HttpRequest, scope_names: Mapping[str, str], *, one_reading: bool = False) -> Filters:
    """With `one_reading`, each value has to stand for a principal, so "Doe, Jane" cannot also be read as a list."""
    kinds, severity = listed(request, "kind", Kind), single(request, "severity", Severity, Severity.LOW)
    names: dict[str, Any] = {
        each.field: _people(request, each.parameter, one_reading)
        if each.parameter in _OF_PEOPLE
        else listed(request, each.parameter, _name)
        for each in NAME_FILTERS
    }
    return Filters(kinds=kinds, severity=severity, scopes=_scopes(request, scope_names), **names)


def _scopes(request: func.HttpRequest, names: Mapping[str, str]) -> tuple[str, ...]:
    if is_scope_name(whole := request.params.get("scope", "")) and "," in whole:
        with suppress(InputError):
            return (scope_named(whole, names),)
    return listed(request, "scope", lambda text: scope_named(text, names))


def _people(request: func.HttpRequest, parameter: str, one_reading: bool) -> tuple[str, ...]:
    """A comma with a space after it may be part of a display name."""
    parts, whole = listed(request, parameter, _name), request.params.get(parameter, "").strip()
    if ", " not in whole or all("@" in each or ids.GUID.fullmatch(each) for each in parts):
        return parts
    names = tuple(each.strip() for each in re.split(r",(?! )", whole))
    return names if one_reading and parameter == "principal" else tuple(dict.fromkeys((*names, *parts)))


def _name(text: str) -> str:
    if not text:
        raise ValueError("it is empty")
    return text
