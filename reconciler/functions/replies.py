"""HTTP replies. An error is problem+json, or a page for a browser that came for one."""

import functools
import gzip
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path

import azure.functions as func
import msgspec

from reconciler.logs import log
from reconciler.model.access import AccessReport
from reconciler.model.audit import HistoryReport
from reconciler.model.errors import InputError, ReconcilerError
from reconciler.model.report import Report
from reconciler.reports.visit import PageVisit

Handler = Callable[[func.HttpRequest], func.HttpResponse]

CONTENT_TYPES = {
    "json": "application/json",
    "html": "text/html; charset=utf-8",
    "markdown": "text/markdown; charset=utf-8",
    "csv": "text/csv; charset=utf-8",
    "hcl": "text/plain; charset=utf-8",
}
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"}
# The zip has this file, so that the deploy script can tell that the new code answers.
if (_BUILD := Path(__file__).parents[2] / "build-id").is_file():
    _HEADERS["X-Reconciler-Build"] = _BUILD.read_text().strip()


class ProblemError(Exception):
    def __init__(self, status: HTTPStatus, detail: str, field: str | None = None, **members: object) -> None:
        """`field` is the parameter, or the member of the body, that is at fault."""
        super().__init__(f"{field}: {detail}" if field else detail)
        self.status, self.cause, self.field = status, detail, field
        self.members = members | ({"field": field} if field else {})


def reply(
    body: bytes | str, content_type: str, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> func.HttpResponse:
    all_headers = {**_HEADERS, "Content-Type": content_type, **(headers or {})}
    return func.HttpResponse(body, status_code=int(status), headers=all_headers, mimetype=content_type.split(";")[0])


def json_reply(
    value: object, status: int = HTTPStatus.OK, headers: Mapping[str, str] | None = None
) -> func.HttpResponse:
    return reply(msgspec.json.encode(value, order="deterministic"), "application/json", status, headers)


def document(body: str, format_name: str, report: Report | AccessReport | HistoryReport) -> func.HttpResponse:
    """A rendered report. Headers say whether it is partial or filtered, because CSV has no place for that."""
    headers = {"X-Evidence": "complete" if report.complete else "partial"}
    return reply(body, CONTENT_TYPES[format_name], headers=headers | ({"X-Filtered": "true"} if report.filter else {}))


def compressed_for(request: func.HttpRequest, response: func.HttpResponse) -> func.HttpResponse:
    if "gzip" not in request.headers.get("Accept-Encoding", ""):
        return response
    headers = {**response.headers, "Content-Encoding": "gzip"}
    return func.HttpResponse(
        gzip.compress(response.get_body(), 4),
        status_code=response.status_code,
        headers=headers,
        mimetype=response.mimetype,
    )


def problem(status: HTTPStatus, detail: str, **members: object) -> func.HttpResponse:
    body = {"type": "about:blank", "title": status.phrase, "status": int(status), "detail": detail, **members}
    return reply(msgspec.json.encode(body), "application/problem+json", status)


def wants_a_page(request: func.HttpRequest) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("Accept", "")


def with_problems(handler: Handler) -> Handler:
    """Turns whatever a route raises into a reply."""

    @functools.wraps(handler)
    def handle(request: func.HttpRequest) -> func.HttpResponse:
        try:
            return handler(request)
        except Exception as error:
            return failure(request, error)

    return handle


def failure(
    request: func.HttpRequest, error: Exception, visit: PageVisit | None = None, contact: str | None = None
) -> func.HttpResponse:
    """Call it while the error is being handled, so that the log has its traceback."""
    known = error if isinstance(error, ProblemError) else _logged(error)
    if not wants_a_page(request):
        return problem(known.status, str(known), **known.members)
    from reconciler.reports.html import render_error_page

    page = render_error_page(known.status, str(known), visit or PageVisit(), contact)
    return reply(page, CONTENT_TYPES["html"], known.status)


def _logged(error: Exception) -> ProblemError:
    if not isinstance(error, ReconcilerError):
        log.exception("A request failed")
        return ProblemError(HTTPStatus.INTERNAL_SERVER_ERROR, "The request failed. The logs have the error.")
    log.error("%s", error)
    # The request's own faults are a ProblemError, so an InputError here is about the settings.
    status = HTTPStatus.INTERNAL_SERVER_ERROR if isinstance(error, InputError) else HTTPStatus.SERVICE_UNAVAILABLE
    return ProblemError(status, str(error))
