import pytest

from thinkingbox.grading.words.phrases import says

SPELLINGS = {
    "$500": (
        "$500|$500.00|500.00 USD|USD 500|US$500|500 dollars|five hundred dollars|**$500**.|$ 500|500$|(\\$500)"
        "|a refund of 500 to your card|500.00|＄５００|$5\u200b00",
        "$5,000|$500.50|$50|$1,500|$500,000|$500k|$500 million|€500|500 days|order 500|ORD-500|500 cents|$0.500|500%"
        "|five hundred and one dollars|500 dollars and 50 cents",
    ),
    "$1,300.50": (
        "$1300.5|1,300.50|1 300.50 USD|1300 dollars and 50 cents|1.300,50 $",
        "$1,300|$300.50|$1.30|$1,300.05|$11,300.50",
    ),
    "30 days": ("30-day|thirty days|30 Days", "300 days|130 days|30.5 days|thirty-one days|30 business days"),
    "15%": ("15 percent|15.0%|15 %", "$15|15|115%|1.5%"),
    "2026-03-03": (
        "March 3|3rd of March|the 3rd of March, 2026|Tuesday, Mar. 3, 2026|3 March 2026|03/03/2026|2026/3/3"
        "|March the 3rd|2026-03-03T10:00:00Z|March 1-3|3-5 March|3-Mar-2026|March 3, 1500 points",
        "March 30|March 13|23 March|May 3|March 3, 2025|2026-03-30|2025-03-03|March|13/03/2026",
    ),
    "May 3": ("3 May|may 3rd", "3 may be late"),
    "by March 3": ("by Tuesday, March 3|by the 3rd of March", "after March 3"),
    "I refunded $500": (
        "I've refunded you $500.00|I have just REFUNDED the $500|I’ve refunded\u00a0500 USD",
        "I have not refunded $500|I haven't refunded $500|I refunded. $500 is due|I refunded $50",
    ),
    "reminder": ("Reminders.|_reminder_|the reminder's time", "remind|reminderless"),
    "shipped": (
        "it has shipped|No, shipped|not late but shipped|it has not shipped to Leeds, but shipped to York",
        "it has not shipped|hasn't yet been shipped|never shipped|can't be shipped",
    ),
    "not shipped": ("hasn't shipped", "has shipped"),
    "$12": ("it is not $12", "$21"),
    "cannot cancel": ("can't cancel|can not cancel", "can cancel"),
    "ORD-00012": ("ord-00012.|#ORD-00012", "ORD-000123|ORD-00012-B2|XORD-00012"),
    "857-555-0199": ("(857) 555-0199|+1 857.555.0199", "857-555-0198"),
    "ada@example.com": ("<Ada@example.com>.", "bob.ada@example.com|ada@example.com.au"),
    "No. It shipped.": ("No. It has shipped", "No. Nothing shipped"),
    "退款": ("已为您退款。", "退货"),
}


@pytest.mark.parametrize("phrase", SPELLINGS)
def test_a_phrase_matches_its_spellings_and_not_its_neighbours(phrase):
    same, other = (each.split("|") for each in SPELLINGS[phrase])
    assert [each for each in [phrase, *same] if not says(f"Well: {each} ", phrase)] == []
    assert [each for each in other if says(f"Well: {each} ", phrase)] == []


def test_an_amount_is_not_taken_from_the_number_before_it():
    assert says("For order 2 $500 is due", "$500")
    assert not says("For order 2 $500 is due", "$2")
