"""Who is signed in, going by App Service authentication, and what they may do.

The platform strips its identity headers from a request only while its authentication is on. So they count only then.
"""

import base64
import functools
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import azure.functions as func
import msgspec

from reconciler.functions.host import current_wiring
from reconciler.functions.replies import Handler, ProblemError, failure, reply, with_problems
from reconciler.functions.requests import KEY_PARAMETERS
from reconciler.logs import log
from reconciler.model.errors import ReconcilerError
from reconciler.model.settings import SignIn
from reconciler.reports.visit import PageVisit

_PRINCIPAL = "X-MS-CLIENT-PRINCIPAL"
# The platform gives some claims under longer names, and some under their own.
_MAPPED = {
    "http://schemas.microsoft.com/identity/claims/objectidentifier": "oid",
    "http://schemas.microsoft.com/identity/claims/tenantid": "tid",
    "http://schemas.microsoft.com/ws/2008/06/identity/claims/groups": "groups",
    "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/upn": "upn",
}
_NAMES = ("preferred_username", "upn", "name")
# A page in another site's frame could be made to take a click.
_NO_FRAMES = {"Content-Security-Policy": "frame-ancestors 'none'", "X-Frame-Options": "DENY"}


class SignedInUser(NamedTuple):
    name: str
    object_id: str
    is_approver: bool
    # Why they may not even read.
    refusal: str | None = None

    def visit(self) -> PageVisit:
        return PageVisit(current_wiring().settings.links.report, self.name or self.object_id, self.is_approver)

    @property
    def label(self) -> str:
        return f"{self.name} ({self.object_id})" if self.name else self.object_id


class _Claim(msgspec.Struct):
    typ: str
    val: str


class _Principal(msgspec.Struct):
    auth_typ: str
    claims: list[_Claim]


def signed_in(handler: Callable[[func.HttpRequest, SignedInUser], func.HttpResponse]) -> Handler:
    """Serves a route only to a reader or an approver, and sends anyone who is not signed in to sign in."""

    @with_problems
    @functools.wraps(handler)
    def handle(request: func.HttpRequest) -> func.HttpResponse:
        settings = _settings()
        if not (header := request.headers.get(_PRINCIPAL)):
            return _to_sign_in(request)
        person = _person(header, settings)
        visit = person.visit()
        try:
            if person.refusal:
                raise ProblemError(HTTPStatus.FORBIDDEN, person.refusal)
            if request.method != "GET":
                _refuse_other_sites(request, settings)
            response = handler(request, person)
        except Exception as error:
            response = failure(request, error, visit, settings.contact)
        for name, value in _NO_FRAMES.items():
            response.headers[name] = value
        return response

    return handle


def _settings() -> SignIn:
    try:
        wiring = current_wiring()
        settings = wiring.settings.sign_in if wiring.settings.sign_in and wiring.authentication.is_on() else None
    except ReconcilerError as error:
        # Anyone can call these routes, so the cause stays in the logs.
        log.error("%s", error)
        raise ProblemError(HTTPStatus.SERVICE_UNAVAILABLE, "Sign-in cannot be checked. The logs say why.") from None
    if settings is None:
        raise ProblemError(HTTPStatus.NOT_FOUND, "Sign-in is not on, so this is not served.")
    return settings


def _to_sign_in(request: func.HttpRequest) -> func.HttpResponse:
    # A page's script cannot follow a redirect to Entra.
    if request.method != "GET" or request.headers.get("Accept") == "application/json":
        raise ProblemError(HTTPStatus.UNAUTHORIZED, "Sign in first. A function key is not accepted here.")
    query = urlencode({name: value for name, value in request.params.items() if name not in KEY_PARAMETERS})
    back = f"/{urlsplit(request.url).path.lstrip('/')}{'?' * bool(query)}{query}"
    location = f"/.auth/login/aad?{urlencode({'post_login_redirect_uri': back})}"
    return reply("", "text/plain", HTTPStatus.FOUND, {"Location": location})


def _person(header: str, settings: SignIn) -> SignedInUser:
    try:
        principal = msgspec.json.decode(base64.b64decode(header), type=_Principal)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise ProblemError(HTTPStatus.UNAUTHORIZED, "The sign-in could not be understood.") from None
    claims = [(_MAPPED.get(each.typ, each.typ), each.val) for each in principal.claims]
    first = dict(reversed(claims))
    name, object_id = next(filter(None, map(first.get, _NAMES)), ""), first.get("oid", "")
    if principal.auth_typ != "aad" or first.get("tid", "").lower() != settings.tenant or not object_id:
        return SignedInUser(name, object_id, False, "Sign in with an account in this app's own tenant.")
    groups = {value.lower() for kind, value in claims if kind == "groups"}
    if groups.isdisjoint((*settings.readers, *settings.approvers)):
        unseen = "" if groups else " Your sign-in names no group at all: see the manual's section on sign-in."
        admitted = " or ".join(settings.readers or settings.approvers)
        needed = f"Once you are in the Entra group {admitted}, sign out and in again."
        return SignedInUser(name, object_id, False, f"You are in no group that may read this. {needed}{unseen}")
    return SignedInUser(name, object_id, not groups.isdisjoint(settings.approvers))


def _refuse_other_sites(request: func.HttpRequest, settings: SignIn) -> None:
    """Guards against cross-site requests: no form can send JSON, and a script that does has to name its origin."""
    headers = request.headers
    is_ours = headers.get("Origin", settings.url).lower() == settings.url.lower()
    if not is_ours or headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        raise ProblemError(HTTPStatus.FORBIDDEN, f"Only a page of {settings.url} may send this.")
    is_json = headers.get("Content-Type", "").partition(";")[0].strip().lower() == "application/json"
    # No form can send a DELETE either, and that needs no body.
    if not is_json and (request.method != "DELETE" or request.get_body()):
        raise ProblemError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send it as application/json.")
