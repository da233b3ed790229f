"""What each page takes for granted, as small stand-ins of our own, and what puts its last blocks to use.

Each function runs up to its `yield` before its page, and to its end afterwards. Most pages need none.
"""

from tests.docs.surroundings import guides, reference  # noqa: F401
from tests.docs.surroundings.common import SURROUNDINGS

__all__ = ["SURROUNDINGS"]
