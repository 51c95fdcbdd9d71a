"""Plays App Service authentication and the host's key check in front of the real functions.

Written from Microsoft's pages on user identities and on customising sign-in. It was never compared with Azure.
"""

import base64
import json
import threading
import uuid
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.standin import TENANT
from tests.support.deployed import KEY

COOKIE = "AppServiceAuthSession"
ENTRA = f"/{TENANT}/oauth2/v2.0/authorize"
OBJECT_ID = "0b0b0b0b-0000-4000-8000-000000000001"


def principal_header(name, groups, tenant=TENANT, provider="aad", mapped=True):
    prefix = "http://schemas.microsoft.com/identity/claims/"
    claims = [
        (f"{prefix}objectidentifier" if mapped else "oid", OBJECT_ID),
        (f"{prefix}tenantid" if mapped else "tid", tenant),
        ("preferred_username", name),
        *(("groups", each) for each in groups),
    ]
    principal = {
        "auth_typ": provider,
        "claims": [{"typ": kind, "val": value} for kind, value in claims],
        "name_typ": "http://schemas.xmlsoap.org/ws/2005/05/identity/claims/emailaddress",
        "role_typ": "http://schemas.microsoft.com/ws/2008/06/identity/claims/role",
    }
    return {"X-MS-CLIENT-PRINCIPAL": base64.b64encode(json.dumps(principal).encode()).decode()}


class SignInProxy(ThreadingHTTPServer):
    """`person` is the name and groups of whoever signs in next. It does nothing of its own against forged posts."""

    def __init__(self, deployed):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.deployed, self.person, self.sessions, self.answered = deployed, None, {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, proxy = urlsplit(self.path), self.server
        params = dict(parse_qsl(url.query, keep_blank_values=True))
        if url.path == "/.auth/login/aad":
            state = urlencode({"state": params.get("post_login_redirect_uri", "/.auth/login/done")})
            return self._answer(302, {"Location": f"{proxy.url}{ENTRA}?{state}"})
        if url.path == "/.auth/logout":
            back = params.get("post_logout_redirect_uri", "/.auth/logout/done")
            return self._answer(302, {"Location": back, "Set-Cookie": f"{COOKIE}=; Path=/; Max-Age=0"})
        if url.path == ENTRA:
            proxy.sessions[session := str(uuid.uuid4())] = proxy.person
            cookie = f"{COOKIE}={session}; Path=/; HttpOnly"
            return self._answer(302, {"Location": params["state"], "Set-Cookie": cookie})
        path = url.path.removeprefix("/api/")
        trigger = proxy.deployed.trigger_for(self.command, path)
        if trigger is None:
            return self._answer(404)
        if trigger["authLevel"].value != "anonymous" and params.get("code") != KEY:
            return self._answer(401)
        headers = {name: value for name, value in self.headers.items() if not name.lower().startswith("x-ms-client")}
        session = SimpleCookie(self.headers.get("Cookie", "")).get(COOKIE)
        headers |= (
            principal_header(*proxy.sessions[session.value]) if session and session.value in proxy.sessions else {}
        )
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = proxy.deployed.request(self.command, path, body, headers, **params)
        return self._answer(reply.status_code, reply.headers, reply.get_body())

    do_POST = do_DELETE = do_OPTIONS = do_GET

    def _answer(self, status, headers=None, body=b""):
        self.server.answered.append((self.command, status))
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
