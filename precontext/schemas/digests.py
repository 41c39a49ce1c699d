"""The one hash for fingerprints and keys. Some are stored, so it can't change."""

import hashlib


def digest_of(text: str, size_bytes: int = 16) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=size_bytes).digest()
