"""The stand-in itself: it routes requests, records them, and fails them on demand."""

import inspect
import threading
import time
from collections import defaultdict
from email.utils import format_datetime
from http import HTTPStatus

from .calls import ApiError, Call
from .faults import Chaos, Fault, Trigger
from .loopback import LoopbackServer, json_reply
from .routes import find_route
from .routes.sign_in import IDENTITY_HEADER
from .tenant import Tenant
from .tokens import claims_of, encoded

# A recorded list of a busy subscription's deployments had 10 MB, and took 9 seconds.
DEPLOYMENTS_SECONDS_PER_BYTE = 9 / 10e6
WEBHOOK_PATH = "/workflows/teams/triggers/manual/paths/invoke?api-version=2016-06-01&sig=webhook-secret"


class StandIn:
    def __init__(self, certificates):
        self.certificates = certificates
        self._mutex = threading.Lock()
        self.reset()
        self._https = LoopbackServer(self._answer, certificates.server_context())
        self._http = LoopbackServer(self._answer)
        self.url = self._https.url
        self.webhook_url = self._https.url + WEBHOOK_PATH
        self.plain_webhook_url = self._http.url + WEBHOOK_PATH

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._https.close()
        self._http.close()

    def reset(self):
        self.tenant = Tenant()
        self.requests = []
        self.latency = 0  # seconds, for ARM and Graph
        self.buckets = None
        self.cards_of = defaultdict(list)  # by workflow
        self.cards = self.cards_of["teams"]
        self.emails = []
        self.email_status = "Succeeded"
        self.crashes = []  # exceptions of routes and callbacks, which the client saw only as a 500
        self.tamper = lambda call, reply: reply  # may spoil a reply on its way
        self._faults = []
        self._callbacks = {"before": [], "after": []}
        self._chaos = Chaos()

    def webhook_of(self, workflow):
        return self.plain_webhook_url.replace("/teams/", f"/{workflow}/")

    def environment(self):
        """The variables that point the product and `DefaultAzureCredential` here."""
        return {
            # Plain HTTP, as in App Service.
            "IDENTITY_ENDPOINT": f"{self._http.url}/msi/token",
            "IDENTITY_HEADER": IDENTITY_HEADER,
            "AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential",
            "RECONCILER_ARM_ENDPOINT": self.url,
            "RECONCILER_GRAPH_ENDPOINT": self.url,
        } | self.certificates.environment()

    def fail(self, method, path_regex, *, times=1, **fault):
        """The regex is searched for in the decoded path and query, ignoring case. `times=None` is for ever."""
        trigger = Trigger(method, path_regex, times, Fault(**fault))
        self._faults.append(trigger)
        return trigger

    def on(self, method, path_regex, callback, *, when="before", times=1):
        """Run `callback()` or `callback(path)` around a request's effect, before the client gets its reply."""
        trigger = Trigger(method, path_regex, times, callback)
        self._callbacks[when].append(trigger)
        return trigger

    def chaos(self, rate, seed=0):
        """Fail this share of ARM and Graph requests. The result counts them in `struck`."""
        self._chaos = Chaos(rate, seed)
        return self._chaos

    def _answer(self, request):
        try:
            call = Call(self, request)
            route, arguments = find_route(call)
            with self._mutex:
                self.requests.append((call.method, call.path_with_query, call.caller))
                planned = (each.payload for each in self._faults if each.take(call.method, call.path_with_query))
                fault = next(planned, None) or (self._chaos.draw() if route.service != "other" else None)
                throttled = self.buckets and route.service == "arm" and self.buckets.take(call)
            if self.latency and route.service != "other":
                time.sleep(self.latency)
            self._call_back("before", call)
            if throttled:
                reply = throttled
            elif fault:
                reply = fault.strike(lambda: serve(route, call, arguments), injected_error)
            else:
                reply = serve(route, call, arguments)
            if reply and self.latency and call.path.endswith("/deployments"):
                time.sleep(len(reply.body) * DEPLOYMENTS_SECONDS_PER_BYTE)
            if reply:
                reply.headers["Date"] = format_datetime(call.tenant.now(), usegmt=True)
                reply = self.tamper(call, reply)
            self._call_back("after", call)
        except Exception as error:
            self.crashes.append(error)
            return ApiError(500, "StandInCrashed", repr(error)).reply()
        return reply

    def _call_back(self, when, call):
        with self._mutex:
            due = [each.payload for each in self._callbacks[when] if each.take(call.method, call.path_with_query)]
        for callback in due:
            parameters = inspect.signature(callback).parameters.values()
            if any(each.default is each.empty and each.kind < each.VAR_POSITIONAL for each in parameters):
                callback(call.path)
            else:
                callback()


def serve(route, call, arguments):
    try:
        if route.service != "other" and not call.caller:
            raise ApiError(401, "AuthenticationFailed", "The 'Authorization' header is missing or invalid.")
        if route.service == "arm" and "api-version" not in call.query:
            raise ApiError(400, "MissingApiVersionParameter", "The api-version query parameter is required.")
        if route.service == "arm" and lacks_second_factor(call):
            return multi_factor_challenge(call)
        with call.tenant.mutex:
            call.tenant.follow_clock()
            return route.handler(call, **arguments)
    except ApiError as error:
        return error.reply()


def lacks_second_factor(call):
    is_asked = call.tenant.writes_need_multi_factor and call.method in ("PUT", "DELETE")
    return is_asked and claims_of(call.headers["Authorization"]).get("acrs") == []


def multi_factor_challenge(call):
    message = "You tried to create, update or delete Azure resources without authenticating through MFA."
    reply = ApiError(401, "RequestDisallowedByAzure", message).reply()
    claims = encoded({"access_token": {"acrs": {"essential": True, "values": ["p1"]}}})
    authority = f'authorization_uri="{call.standin.url}/common/oauth2/authorize"'
    reply.headers["WWW-Authenticate"] = f'Bearer realm="", {authority}, error="insufficient_claims", claims="{claims}"'
    return reply


def injected_error(fault):
    if fault.body:
        return json_reply(fault.body, fault.status)
    code = fault.code or HTTPStatus(fault.status).phrase.replace(" ", "")
    return ApiError(fault.status, code, "The stand-in was told to fail this request.").reply()
