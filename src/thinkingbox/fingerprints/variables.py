"""Which variables and constants may decide an outcome. Addresses, keys and paths may be edited between runs."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from thinkingbox.net.masking import is_secret_name

OF_THE_RUN = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD|URL|HOST|PORT)S?(?:_|$)")
_OF_THE_MACHINE = re.compile(
    r"^(?:TB|THINKINGBOX|PYTEST|SSH)_|^(?:_|PATH|HOME|USER|PWD|TERM|COLUMNS|HOSTNAME)$|LOG_?LEVEL"
)
_ADDRESS = re.compile(r"://|(?:^|=)['\"]?/")


def deciding(variables: Mapping[str, str | None]) -> list[tuple[str, str | None]]:
    return sorted(
        (name, value)
        for name, value in variables.items()
        if not (OF_THE_RUN.search(spelt := name.upper().replace("-", "_")) or _OF_THE_MACHINE.search(spelt))
        if not (is_secret_name(name) or _ADDRESS.search(value or ""))
    )


def deciding_arguments(words: Sequence[str]) -> list[str]:
    """An option names the word after it, or after its `=`."""
    named = ((word.partition("=")[0] if "=" in word else before, word) for before, word in pairwise(words))
    return [word for name, word in named if deciding({name: word})]
