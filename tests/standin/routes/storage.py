"""The containers of a storage account, as ARM lists them."""

from .. import scopes
from .hosting.storage_accounts import ACCOUNT
from .table import route

CONTAINERS = "blobServices/default/containers"


def add_storage_account(tenant, group, name, blob_url, containers=()):
    """Without `blob_url` it is an account for file shares only."""
    account = f"{group}/providers/Microsoft.Storage/storageAccounts/{name}"
    endpoints = {"blob": f"{blob_url}/"} if blob_url else {"file": f"https://{name}.file.storage.localhost/"}
    body = {"type": "Microsoft.Storage/storageAccounts", "kind": "StorageV2" if blob_url else "FileStorage"}
    tenant.add_resource(account, body | {"properties": {"primaryEndpoints": endpoints}}, "storageAccounts")
    for container in containers:
        row = {"type": "Microsoft.Storage/storageAccounts/blobServices/containers", "etag": '"0x8D589847D51C7DE"'}
        properties = {"publicAccess": "None", "leaseStatus": "Unlocked", "leaseState": "Available"}
        tenant.add_resource(f"{account}/{CONTAINERS}/{container}", row | {"properties": properties})
    return account


@route("GET", f"(?P<account>{ACCOUNT})/{CONTAINERS}")
def list_containers(call, account):
    call.require("Microsoft.Storage/storageAccounts/blobServices/containers/read", account)
    prefix = scopes.key(f"{account}/{CONTAINERS}") + "/"
    return call.page([row for key, row in call.tenant.resources.items() if key.startswith(prefix)])
