from thinkingbox.common import Judge, TestContext


def test_pay(x: TestContext, judge: Judge):
    """!
    scenario: ledger
    query: Pay my bill.
    user_context: The bill is 10.
    """
    assert x.effects["ledger"]["payments"] == [10]
    assert judge.text_yesno(x.response, "Does it say that the bill is paid?")
