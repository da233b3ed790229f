"""The kernel renames nothing from one mount to another, and an app does not expect those of its trial's overlay."""

import errno
import os
import secrets
import shutil
import stat
from contextlib import suppress


def renamed(view: str, source: str, destination: str) -> bool:
    """Moves a file for the program that sees the root folder at `view`. If it cannot, nothing has changed."""
    if any(each.startswith(("/dev/", "/proc/")) for each in (source, destination)):
        return False
    source, destination = view + source, view + destination
    try:
        # A folder could hold a mount of the user's real files.
        if not stat.S_ISREG(os.lstat(source).st_mode):
            return False
        os.rename(source, destination)
    except OSError as error:
        return error.errno == errno.EXDEV and _copied(source, destination)
    return True


def _copied(source: str, destination: str) -> bool:
    draft = os.path.join(os.path.dirname(destination), f".{secrets.token_hex(8)}")
    try:
        os.replace(shutil.copy2(source, draft), destination)
    except OSError:
        with suppress(OSError):
            os.remove(draft)
        return False
    with suppress(OSError):
        os.remove(source)
    return True
