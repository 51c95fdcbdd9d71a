"""Opens states that OpenTofu has encrypted. The plain text stays in memory."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from reconciler.model.errors import ReadError
from reconciler.model.settings import VAULT_KEY
from reconciler.model.states import StateFile, WrappedKey
from reconciler.model.urls import is_secure
from reconciler.terraform.literal_blocks import literal_blocks
from reconciler.terraform.sources import StateSource
from reconciler.terraform.state_parser import ENCRYPTED
from reconciler.transport.files import to_utf8
from reconciler.transport.json_text import JsonError, decode_one
from reconciler.transport.secrets import secret_in

# The file dictates the work. OpenTofu's default is 600,000 rounds, which take half a second.
MOST_ROUNDS = 10_000_000
_MOST_KEYS = 8
_HEAD_BYTES = 1 << 16
_NONCE_BYTES = 12
_PULL = "or give the output of `tofu state pull`"

# From a key's URL and what it wrapped, to the state's own key.
Unwrap = Callable[[str, WrappedKey], bytes]


class _Envelope(Struct):
    encrypted_data: bytes | None = None
    encryption_version: str = ""
    meta: dict[str, bytes] = {}


class _Derivation(Struct, frozen=True):
    salt: bytes
    iterations: Annotated[int, Meta(gt=0)]
    hash_function: Literal["sha256", "sha512"]
    key_length: Literal[16, 24, 32]


class _Secrets(NamedTuple):
    passphrases: list[str]
    vault_keys: list[str]
    associated_data: list[bytes]


_ENVELOPE = msgspec.json.Decoder(_Envelope)


class Keyring:
    def __init__(self, environment: Mapping[str, str], vault_keys: Sequence[str], unwrap: Unwrap) -> None:
        self._environment = environment
        self._vault_keys = vault_keys
        self._unwrap = unwrap

    def opened(self, data: bytes) -> bytes:
        """Decrypts a state. What is not encrypted comes back as it is. Raises ReadError."""
        if b'"encrypted_data"' not in to_utf8(data[:_HEAD_BYTES]):
            return data
        try:
            envelope = decode_one(to_utf8(data), _ENVELOPE)
        except JsonError:
            return data
        if envelope.encrypted_data is None:
            return data
        if envelope.encryption_version != "v0":
            raise _locked_out("in a way that this release does not know; give the output of `tofu state pull`")
        secrets, failures = self._secrets(), list[ReadError]()
        for key in self._keys(envelope, secrets, failures):
            if (plain := _decrypted(envelope.encrypted_data, key, secrets.associated_data)) is not None:
                return plain
        if failures:
            raise max(failures, key=lambda each: each.transient)
        raise _locked_out(
            f"and none of the given keys decrypts it: check TF_ENCRYPTION, with its `aad` if it has one, {_PULL}"
        )

    def _keys(self, envelope: _Envelope, secrets: _Secrets, failures: list[ReadError]) -> Iterator[bytes]:
        """An alias may replace an entry's name, so each is known by its fields."""
        for entry in list(envelope.meta.values())[:_MOST_KEYS]:
            try:
                described = _described(entry)
                if isinstance(described, _Derivation):
                    yield from _derived_keys(described, secrets.passphrases)
                elif not secrets.vault_keys:
                    raise _locked_out(f"with Key Vault: set encryption.vault_keys, {_PULL}")
                else:
                    yield from self._unwrapped_keys(described, secrets.vault_keys, failures)
            except ReadError as error:
                failures.append(error)

    def _unwrapped_keys(self, wrapped: WrappedKey, keys: Sequence[str], failures: list[ReadError]) -> Iterator[bytes]:
        # The state does not say which key it was.
        for key in keys:
            try:
                yield self._unwrap(key, wrapped)
            except ReadError as error:
                cause = f"{error.status} {error.code}".strip() if error.status else "no answer"
                need = "It has to be the state's key, and the identity needs its `decrypt` permission"
                failures.append(_locked_out(f"and {key} gave {cause}. {need}", error.status))

    def _secrets(self) -> _Secrets:
        found = _Secrets([], list(self._vault_keys), [b""])
        try:
            for path, values in literal_blocks(secret_in(self._environment, "TF_ENCRYPTION")).items():
                if "pbkdf2" in path and "passphrase" in values:
                    found.passphrases.append(str(values["passphrase"]))
                key = f"{str(values.get('vault_uri')).rstrip('/')}/keys/{values.get('vault_key_name')}"
                if "azure_vault" in path and VAULT_KEY.fullmatch(key) and is_secure(key):
                    found.vault_keys.append(key)
                if isinstance(values.get("aad"), list):
                    found.associated_data.append(bytes(values["aad"]))
        except (ValueError, TypeError):
            raise _locked_out("and TF_ENCRYPTION is not valid") from None
        return found


class DecryptedSource:
    """Any source, with its encrypted states opened."""

    def __init__(self, source: StateSource, keyring: Keyring) -> None:
        self.location, self.name, self.remote = source.location, source.name, source.remote
        self._source = source
        self._keyring = keyring

    def files(self) -> list[StateFile]:
        return self._source.files()

    def read(self, file: StateFile, first_bytes: int | None = None) -> bytes:
        if first_bytes is not None:
            return self._source.read(file, first_bytes)
        return self._keyring.opened(self._source.read(file))


def _described(entry: bytes) -> _Derivation | WrappedKey:
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return msgspec.json.decode(entry, type=_Derivation if b'"salt"' in entry else WrappedKey)
    raise _locked_out("with a key provider other than pbkdf2 or azure_vault; give the output of `tofu state pull`")


def _derived_keys(derivation: _Derivation, passphrases: Sequence[str]) -> Iterator[bytes]:
    if derivation.iterations > MOST_ROUNDS:
        raise _locked_out(f"with more than the limit of {MOST_ROUNDS:,} iterations")
    if not passphrases:
        raise _locked_out(f"with a passphrase: put its `key_provider` block into TF_ENCRYPTION, {_PULL}")
    return (_derived(derivation, each) for each in passphrases)


@lru_cache(maxsize=1024)
def _derived(how: _Derivation, passphrase: str) -> bytes:
    secret = passphrase.encode(errors="surrogateescape")
    return hashlib.pbkdf2_hmac(how.hash_function, secret, how.salt, how.iterations, how.key_length)


def _decrypted(data: bytes, key: bytes, associated_data: Sequence[bytes]) -> bytes | None:
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    for associated in associated_data:
        with suppress(InvalidTag, ValueError):
            return AESGCM(key).decrypt(data[:_NONCE_BYTES], memoryview(data)[_NONCE_BYTES:], associated)
    return None


def _locked_out(how: str, status: int = 403) -> ReadError:
    return ReadError(f"{ENCRYPTED}{',' if how.startswith('and') else ''} {how}", status=status)
