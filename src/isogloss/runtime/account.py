"""What stays with the user's account. Unlike the cache, it is never shared or cleared."""

import logging
import os
import secrets
from contextlib import suppress
from pathlib import Path

log = logging.getLogger("isogloss")

_SECRET_BYTES = 32


def account_folder() -> Path:
    """The private folder for the account's secret and receipts. It may not exist yet."""
    import platformdirs

    folder = os.environ.get("ISOGLOSS_HOME") or platformdirs.user_data_dir("isogloss", False)
    return Path(folder).expanduser().absolute()


def read_secret() -> bytes | None:
    """The key for hashing speaker ids, or None if this account has not made one."""
    path = account_folder() / "secret"
    try:
        secret = path.read_bytes()[:_SECRET_BYTES]
    except OSError:
        return None
    return secret if len(secret) == _SECRET_BYTES else None


def make_secret() -> bytes:
    """The key for hashing speaker ids, made on first use."""
    folder = account_folder()
    if read_secret() is None:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Runs that start together may each append a key. They all use the first.
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            with open(os.open(folder / "secret", flags, 0o600), "ab") as file:
                file.write(secrets.token_hex(_SECRET_BYTES // 2).encode())
    if secret := read_secret():
        return secret
    log.warning(
        f"No secret can be kept in {folder}, so this model's speaker ids can never be checked "
        "against a test's. Set ISOGLOSS_HOME to a private folder."
    )
    return secrets.token_bytes(_SECRET_BYTES)
