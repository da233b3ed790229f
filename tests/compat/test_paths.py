import importlib
import re
from pathlib import Path

import pytest

from thinkingbox.common.config_types import TestCase
from thinkingbox.common.http_client import initialize_dns_cache
from thinkingbox.common.tag_types import Domain

PAGE = Path(__file__).parents[2] / "docs/reference/compatibility.md"
ROWS = re.findall(r"^\| (`.*) \| (.*) \|$", PAGE.read_text().partition("Python API\n")[2], re.MULTILINE)


@pytest.mark.parametrize(("modules", "names"), ROWS, ids=[row[0].split("`")[1] for row in ROWS])
def test_every_documented_name_can_be_imported(modules, names):
    loaded = [importlib.import_module(f"thinkingbox.{name}") for name in re.findall(r"`(.*?)`", modules)]

    assert [name for name in re.findall(r"`(.*?)`", names) if not any(hasattr(each, name) for each in loaded)] == []


def test_a_test_case_can_be_written_in_python():
    assert TestCase(uid="u", scenario="s", query="q", test_code="", tags=["domain:misc"]).tags.domain is Domain.MISC


def test_addresses_given_to_the_dns_cache_are_refused_and_not_ignored():
    initialize_dns_cache()
    with pytest.raises(ValueError, match="cannot be pre-filled"):
        initialize_dns_cache({"model.test": "127.0.0.1"})
