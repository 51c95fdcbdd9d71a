"""Secrets from app settings."""


def is_unresolved(secret: str) -> bool:
    """Where the app cannot read a Key Vault secret, Azure passes on the reference itself."""
    return secret.startswith("@Microsoft.KeyVault(")
