"""Unsigned access tokens, with the claims that Azurite and the azurerm provider look at."""

import base64
import json
import time

from .constants import TENANT

LIFETIME = 86400


def issue_token(principal, audience, client_id=None, tenant=TENANT):
    # The real clock, not the tenant's: other programs judge the expiry.
    now = int(time.time())
    claims = {"aud": audience, "iss": f"https://sts.windows.net/{tenant}/", "tid": tenant}
    claims |= {"iat": now - 60, "nbf": now - 60, "exp": now + LIFETIME, "oid": principal, "appid": client_id}
    parts = (json.dumps({"typ": "JWT", "alg": "RS256"}), json.dumps(claims), "unsigned")
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


def caller_of(authorization_header):
    try:
        claims = authorization_header.split(".")[1]
        return json.loads(base64.urlsafe_b64decode(claims + "=="))["oid"]
    except (IndexError, KeyError, ValueError):
        return None
