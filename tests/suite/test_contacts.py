import pytest

from thinkingbox.resources.sql.errors import Refusal
from thinkingbox.suite.common.contacts import phone_number


@pytest.mark.parametrize("written", ["212-555-0100", "(212) 555 0100", "+1 212.555.0100", "2125550100"])
def test_a_phone_number_is_stored_one_way_however_it_is_written(written):
    assert phone_number(written) == "212-555-0100"


@pytest.mark.parametrize("written", ["", "555-0100", "+44 212 555 0100"])
def test_other_numbers_are_refused_with_an_example(written):
    with pytest.raises(Refusal, match="as in 212-555-0100"):
        phone_number(written)
