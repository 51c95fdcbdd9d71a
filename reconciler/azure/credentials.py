"""Who the reconciler is to Azure."""

import os
import threading
import time
from typing import Any

from azure.core.credentials import AccessToken, TokenCredential
from azure.core.exceptions import ClientAuthenticationError
from azure.identity import DefaultAzureCredential, ManagedIdentityCredential

from reconciler.model.errors import InputError

_RENEW_BEFORE_SECONDS = 300
_FAILURE_KEPT_SECONDS = 10


class SharedTokens:
    """One token per audience and tenant for all clients and threads. The Azure CLI takes a second to give each."""

    def __init__(self, credential: TokenCredential) -> None:
        self._credential = credential
        self._tokens: dict[tuple[str, ...], AccessToken] = {}
        self._failed_at: dict[tuple[str, ...], float] = {}
        self._lock = threading.Lock()

    def get_token(self, *scopes: str, claims: str | None = None, **options: Any) -> AccessToken:
        key = (options.get("tenant_id") or "", *scopes)
        with self._lock:
            token = self._tokens.get(key)
            if token and not claims and token.expires_on - time.time() > _RENEW_BEFORE_SECONDS:
                return token
            if time.time() - self._failed_at.get(key, 0) < _FAILURE_KEPT_SECONDS:
                raise ClientAuthenticationError("signing in failed a moment ago")
            try:
                token = self._tokens[key] = self._credential.get_token(*scopes, claims=claims, **options)
            except ClientAuthenticationError:
                self._failed_at[key] = time.time()
                raise
            return token


def signed_in_identity() -> TokenCredential:
    # A state may lie in another tenant, which storage then names in its challenge.
    tenants = os.environ.get("AZURE_ADDITIONALLY_ALLOWED_TENANTS", "*").split(";")
    try:
        return SharedTokens(DefaultAzureCredential(additionally_allowed_tenants=tenants))
    except ValueError as error:
        raise InputError(f"The AZURE_* variables are not valid: {error}") from None


def managed_identity(client_id: str) -> TokenCredential:
    return SharedTokens(ManagedIdentityCredential(client_id=client_id))
