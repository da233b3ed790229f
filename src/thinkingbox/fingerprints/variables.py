"""Which variables and constants may decide an outcome. Addresses, keys and paths may be edited between runs.

A secret stays out of every digest, since a short one could be guessed from it.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

from thinkingbox.net.masking import is_secret_name

OF_THE_RUN = re.compile(
    r"^(?!.*MAX_\w*TOKENS)(?:.*_)?(?:(?:KEY|TOKEN|SECRET|PASSWORD|URL|HOST|PORT)S?(?:_|$)"
    r"|(?:PASS|PW|PIN|OTP|SALT|CREDS?|COOKIE|DSN)$)"
)
_OF_THE_MACHINE = re.compile(
    r"^(?:TB|THINKINGBOX|PYTEST|SSH|XDG|GITHUB|RUNNER|CI|BUILD|BUILDKITE|CIRCLE|SLURM)_|(?:RUN|JOB)_ID$|LOG_?LEVEL"
    r"|^(?:_|CI|PATH|HOME|USER|LOGNAME|SHELL|(?:OLD)?PWD|TMP(?:DIR)?|TERM|COLUMNS|DISPLAY|HOSTNAME|VIRTUAL_ENV)$"
)
_SECRET = r"(?:passw(?:or)?d|passphrase|pwd|secret|token|(?:api|access|private|secret)[_-]?key)"
SECRET_SETTING = re.compile(rf"""(?i)(?:{_SECRET}|_pass)["']? *[:=] *(?:"[^"\n]*"|'[^'\n]*'|[^\s,{{[]*)|//[^/\s]*@""")
SECRET_FILE = re.compile(
    rf"(?i)(?:{_SECRET}|secrets|credentials)(?:\.txt|\.json|\.ya?ml)?$|(?:\.pem|\.key|_pass)$|(?:^|/)secrets/[^/]*$"
)
_ADDRESS = re.compile(r"://|(?:^|=)['\"]?/")


def deciding(variables: Mapping[str, str | None]) -> list[tuple[str, str | None]]:
    return sorted(
        (name, value)
        for name, value in variables.items()
        if not (OF_THE_RUN.search(spelt := name.upper().replace("-", "_")) or _OF_THE_MACHINE.search(spelt))
        if not (is_secret_name(name) or _ADDRESS.search(value or "") or SECRET_SETTING.search(value or ""))
    )


def deciding_arguments(words: Sequence[str]) -> list[str]:
    """An option names the word after it, or after its `=`."""
    named = ((word.partition("=")[0] if "=" in word else before, word) for before, word in pairwise(words))
    return [word for name, word in named if deciding({name: word})]
