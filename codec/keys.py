"""Keys: 32 random bytes, their files, passphrases, and one subkey per purpose."""

import os
import re
import secrets
import unicodedata
from pathlib import Path

from codec.errors import ArgumentError, DecodeError
from codec.format.versions import SALT_HEADER, SALT_HEADER_BYTES
from codec.util.checks import checked_bytes
from codec.util.extras import require
from codec.util.files import StrPath

require("learn", "cryptography")

from cryptography.hazmat.primitives.hashes import SHA256  # noqa: E402
from cryptography.hazmat.primitives.kdf.hkdf import HKDF  # noqa: E402
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt  # noqa: E402

KEY_BYTES = 32
NONCE_BYTES = 12
SALT_BYTES = 16
SHORTEST_PASSPHRASE = 12  # characters

_FIXED_SALT = b"codec passphrase 1"  # of the files that have no salt header


def generate_key() -> bytes:
    """A new key from the operating system."""
    return secrets.token_bytes(KEY_BYTES)


def generate_nonce() -> bytes:
    """A new nonce from the operating system. It need not be kept secret."""
    return secrets.token_bytes(NONCE_BYTES)


class Passphrase:
    """Stands for a key wherever a file is sealed or opened.

    It seals under a random salt, which the file holds. The files that one object seals have the
    same salt, so that a folder of them costs one run of scrypt.
    """

    def __init__(self, text: str) -> None:
        self._text, self._salt = _normalised(text), secrets.token_bytes(SALT_BYTES)
        self._keys: dict[bytes, bytes] = {}

    def require_length(self) -> None:
        """Refuse a passphrase that is too short to seal with. One of any length opens."""
        if _is_short(self._text):
            raise ArgumentError(
                f"a passphrase needs {SHORTEST_PASSPHRASE} characters or more to seal a file:"
                " choose a longer one, or use a key from codec keygen"
            )

    def _key(self, salt: bytes) -> bytes:
        if salt not in self._keys:
            self._keys[salt] = key_from_passphrase(self._text, salt=salt)
        return self._keys[salt]


Secret = bytes | Passphrase


class _GuessableKey(bytes):
    """From a short passphrase or the fixed salt. It opens what it once sealed, and no more."""


def key_from_passphrase(passphrase: str, *, salt: bytes = _FIXED_SALT) -> bytes:
    """Stretch a passphrase with scrypt (N = 2^17, r = 8, p = 1), under a salt that you keep.

    Without a salt of your own, or with a short passphrase, the key only decrypts.
    """
    text, salt = _normalised(passphrase), checked_bytes(salt, "salt")
    scrypt = Scrypt(salt=salt, length=KEY_BYTES, n=2**17, r=8, p=1)
    key = scrypt.derive(text.encode(errors="surrogateescape"))
    return _GuessableKey(key) if _is_short(text) or salt in (_FIXED_SALT, b"") else key


def _normalised(passphrase: str) -> str:
    if not isinstance(passphrase, str) or not passphrase:
        raise ArgumentError("passphrase must be a string that is not empty")
    return unicodedata.normalize("NFC", passphrase)  # Keyboards differ in how they compose accents.


def _is_short(passphrase: str) -> bool:
    return len(passphrase.strip()) < SHORTEST_PASSPHRASE


def sealing_key(secret: Secret) -> tuple[bytes, bytes]:
    """The key of a new file, and the salt header to put before that file: empty for a key."""
    if not isinstance(secret, Passphrase):
        return check_strong_key(secret), b""
    secret.require_length()
    return secret._key(secret._salt), _salt_header(secret._salt)


def opening_key(data: bytes, secret: Secret) -> bytes:
    """The key that `secret` gives for the file `data`, whose salt header is still on it."""
    salt = _salt_of(data)
    if isinstance(secret, Passphrase):
        return secret._key(salt or _FIXED_SALT)
    key = check_key(secret)
    if salt is not None:
        raise DecodeError(
            "wrong key: the file was sealed with a passphrase."
            " Give codec.keys.Passphrase(...), or leave out --key-file"
        )
    return key


def without_salt(data: bytes) -> bytes:
    """A file without its salt header, if it has one."""
    return data if _salt_of(data) is None else data[SALT_HEADER_BYTES:]


def _salt_header(salt: bytes) -> bytes:
    return SALT_HEADER.closed(SALT_HEADER.start() + salt)


def _salt_of(data: bytes) -> bytes | None:
    if not data.startswith(SALT_HEADER.letter):
        return None
    salt = data[len(SALT_HEADER.start()) : SALT_HEADER_BYTES][:SALT_BYTES]
    if len(data) < SALT_HEADER_BYTES or not data.startswith(_salt_header(salt)):
        raise DecodeError("the file is damaged, is not one of codec's, or has a later format")
    return salt


def check_key(key: object) -> bytes:
    """Return `key` as bytes, or say what is wrong with it without showing it."""
    if isinstance(key, Passphrase):
        raise ArgumentError(
            "a Passphrase serves only where a file holds its salt: use codec.keys.generate_key"
        )
    if not isinstance(key, bytes | bytearray) or len(key) != KEY_BYTES:
        raise ArgumentError(
            f"key must be {KEY_BYTES} bytes: use codec.keys.generate_key, or Passphrase for a file"
        )
    return bytes(key)


def check_strong_key(key: object) -> bytes:
    """`check_key`, for a key that is about to encrypt."""
    if isinstance(key, _GuessableKey):
        raise ArgumentError(
            "a key from a short passphrase, or from one with no salt, only decrypts: seal files"
            f" with codec.keys.Passphrase(text) of {SHORTEST_PASSPHRASE} characters or more, or"
            " give key_from_passphrase such a text and a random salt"
        )
    return check_key(key)


def subkey(key: bytes, purpose: str, length: int = KEY_BYTES) -> bytes:
    """Derive the key for one purpose with HKDF-SHA256, so that no two uses share a secret."""
    info = f"codec {purpose}".encode()
    return HKDF(algorithm=SHA256(), length=length, salt=None, info=info).derive(check_key(key))


def write_key(path: StrPath, key: bytes) -> None:
    """Write a key as hex to a new file that only its owner can read. Never overwrites."""
    text = check_strong_key(key).hex() + "\n"
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def read_key(path: StrPath) -> bytes:
    """Read a file that `write_key` or `codec keygen` wrote."""
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(1024).strip()
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
        raise ArgumentError(
            f"{path} is not a key file of 64 hex digits: make one with codec keygen"
        )
    return bytes.fromhex(text)
