"""Ed25519 keys: from settings in production, generated under the home folder in development.

A key is one line of text, so that it fits in a variable. Development keys start with `dev-`.
"""

import asyncio
import base64
import hashlib
import os
import tempfile
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from bulkheads.errors import BulkheadsError
from bulkheads.settings import Settings

USERS = "users"
"""The name of the development key that signs users' tokens."""
DEVELOPMENT = "dev-"
_FRESH_SECONDS = 1


def new_private_key(*, development: bool = False) -> str:
    raw = Ed25519PrivateKey.generate().private_bytes_raw()
    return _encode(raw, "private.", development)


@lru_cache
def public_half(private_key: str) -> str:
    raw = load_private(private_key).public_key().public_bytes_raw()
    return _encode(raw, "public.", private_key.startswith(DEVELOPMENT))


def key_id(public_key: str) -> str:
    return hashlib.sha256(_decode(public_key, "public.")).hexdigest()[:16]


@lru_cache
def load_private(key: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(_decode(key, "private."))


def load_public(key: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(_decode(key, "public."))


def _encode(raw: bytes, kind: str, development: bool) -> str:
    body = base64.urlsafe_b64encode(raw).decode().rstrip("=")
    return f"{DEVELOPMENT if development else ''}{kind}{body}"


def _decode(key: str, kind: str) -> bytes:
    text = key.strip().removeprefix(DEVELOPMENT)
    with suppress(ValueError):
        raw = base64.urlsafe_b64decode(text.removeprefix(kind) + "=")
        if text.startswith(kind) and len(raw) == 32:
            return raw
    raise BulkheadsError(f"That is not a {kind[:-1]} key. Make keys with `bulkheads keys`.")


class Keyring:
    """Finds keys. A file can be replaced while running, which a service notices within a second."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.home_dir / "keys"
        self._signing: dict[str, tuple[float, str]] = {}
        self._trusted: dict[str, tuple[float, dict[str, str]]] = {}

    async def signing_key(self, name: str) -> str:
        """As `private_key`, without blocking."""
        until, key = self._signing.get(name, (0, ""))
        if time.monotonic() >= until:
            key = await asyncio.to_thread(self.private_key, name)
            self._signing[name] = time.monotonic() + _FRESH_SECONDS, key
        return key

    async def trusted_key(self, name: str, id: str) -> str | None:
        """The one of `public_keys` that has this id, without blocking."""
        until, keys = self._trusted.get(name, (0, {}))
        if time.monotonic() >= until or id not in keys:
            keys = {key_id(key): key for key in await asyncio.to_thread(self.public_keys, name)}
            self._trusted[name] = time.monotonic() + _FRESH_SECONDS, keys
        return keys.get(id)

    def private_key(self, name: str) -> str:
        """The key that `name` signs with."""
        if self._settings.signing_key and name != USERS:
            return self._settings.signing_key.get_secret_value()
        if self._settings.production:
            raise BulkheadsError(f"{name} needs BULKHEADS_SIGNING_KEY. See `bulkheads keys`.")
        path = self._folder / f"{name}.key"
        if not path.exists():
            self._create(name, path)
        return path.read_text().strip()

    def public_keys(self, name: str) -> list[str]:
        """The keys trusted for `name`: several while one is being rotated."""
        if self._settings.trusted_keys is not None or self._settings.production:
            return (self._settings.trusted_keys or {}).get(name, [])
        keys = []
        for path in self._folder.glob(f"{name}.*.pub"):
            with suppress(FileNotFoundError):  # retired since the listing
                keys.append(path.read_text().strip())
        return keys

    def rotate(self, name: str) -> None:
        """Replace a development key. The one that it replaces is trusted until the next time."""
        path = self._folder / f"{name}.key"
        kept = f"{name}.{key_id(public_half(path.read_text().strip()))}.pub"
        for public in self._folder.glob(f"{name}.*.pub"):
            if public.name != kept:
                public.unlink()
        draft = path.with_suffix(".next")
        draft.unlink(missing_ok=True)
        self._create(name, draft)
        draft.replace(path)

    def _create(self, name: str, path: Path) -> None:
        # Processes race to do this. The public half comes first, so that a key is trusted
        # before it can be used, and the loser takes its own away again.
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        key = new_private_key(development=True)
        public = self._folder / f"{name}.{key_id(public_half(key))}.pub"
        _write_once(public, public_half(key))
        if not _write_once(path, key):
            public.unlink()


def _write_once(path: Path, text: str) -> bool:
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        draft.write(text + "\n")
        draft.flush()
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return False
    return True
