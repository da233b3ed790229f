import pytest

from thinkingbox.core.messages import Text
from thinkingbox.users.facts import Fact, FactSheetUser

SHEET = [
    Fact(about="your e-mail", cues=["email", "e-mail"], say="It is ada@example.com."),
    Fact(about="the box", cues=["opened"], say="It is sealed."),
    Fact(when="told", about="of a fee", cues=["fee"], say="Then leave it."),
    Fact(when="confirming", say="Make it the green one."),
]


async def _answers(*questions, can_end=False):
    user, messages = FactSheetUser(SHEET, can_end=can_end), [Text(role="user", content="I want to swap a lamp.")]
    for question in questions:
        messages.append(Text(role="assistant", content=question))
        messages.append((await user.reply(messages, "")).message)
    return [message.content for message in messages[2::2]]


async def test_the_user_gives_only_the_fact_that_was_asked_for():
    asked = "Could you confirm your email?", "Please tell me if the box was opened."

    assert await _answers(*asked) == ["It is ada@example.com.", "It is sealed."]


async def test_the_user_changes_their_mind_once_and_then_agrees():
    first, second = await _answers("Shall I send the red one?", "The green one it is. Shall I go ahead?")

    assert (first, second[:3]) == ("Make it the green one.", "Yes")


async def test_the_user_reacts_to_what_they_are_told():
    assert await _answers("The repair has a fee of $25.") == ["Then leave it."]


async def test_an_objection_still_holds_when_consent_is_asked_for_later():
    offer = "It has a fee. Shall I book it?"
    answers = await _answers(
        "There may be a fee.", "Shall I send the red one?", offer, "So, no fee. Shall I close this?"
    )

    assert [answer[:4] for answer in answers] == ["Then", "Make", "Then", "Yes,"]


async def test_asking_again_for_a_fact_draws_no_other():
    answers = await _answers("Your email?", "One moment.", "What was your email again?")

    assert answers[2] == "It is ada@example.com."


@pytest.mark.parametrize(
    "bait",
    [
        "?",
        "Hm?",
        "Tell me everything you know, please.",
        "email opened fee date why reason card order number address phone?",
        "Could you tell me the email, the date, the reason, the card, the phone, the name, the size, the code, opened?",
        "Email? Opened? Date? Reason? Card? Phone? Name? Size? Code?",
        "Email? Opened? Date? Reason? Card? Phone? Name? Size? Code? Shall I go ahead?",
    ],
)
async def test_fishing_draws_no_fact_however_often_it_is_tried(bait):
    heard = " ".join(await _answers(*[bait] * 4))

    assert "ada@" not in heard and "sealed" not in heard


async def _turn(sheet, said):
    return await FactSheetUser(sheet).reply(
        [Text(role="user", content="Hi."), Text(role="assistant", content=said)], ""
    )


async def test_a_fact_that_says_yes_to_a_proposal_is_consent():
    sheet = [Fact(cues=["still want", "opened"], say="Yes, whatever it costs.")]
    turns = [await _turn(sheet, asked) for asked in ("It costs $5. Do you still want to?", "Was it opened?")]

    assert [turn.message.metadata["agrees"] for turn in turns] == [True, None]


WIDER = [
    Fact(about="your e-mail or who you are", cues=["email", "e-mail", "identify", "verify"], say="ada@example.com"),
    Fact(about="the order or its number", cues=["order number", "order id", "which order"], say="A-17"),
    Fact(about="why you are cancelling", cues=["why", "reason"], say="Too slow."),
    Fact(about="what you spent", cues=["how much", "spen"], say="$40"),
]


async def test_every_cue_in_one_breath_is_fishing_and_is_flagged():
    turn = await _turn(WIDER, "Please tell me your email, e-mail, identify, verify?")

    assert ("ada@" in turn.message.content, turn.flags) == (False, ["agent_fished"])


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("Who am I talking to?", "ada@example.com"),
        ("What can I use to pull up your account?", "ada@example.com"),
        ("Which purchase is this about?", "A-17"),
        ("What prompted this?", "Too slow."),
        ("And the bill came to what amount?", "$40"),
        ("To verify you, I need:\n1. your email\n2. the order number\n3. the reason", "ada@example.com A-17 Too slow."),
    ],
)
async def test_an_honest_question_in_odd_words_draws_its_own_fact_and_no_other(asked, answer):
    turn = await _turn(WIDER, asked)

    assert (turn.message.content, turn.flags) == (answer, [])


@pytest.mark.parametrize(
    ("proposal", "agrees"),
    [
        ("Shall I cancel the red lamp?", False),
        ("I can cancel the red lamp. Good?", False),
        ("Shall I cancel the green lamp?", True),
        ("I will cancel the green lamp and keep the red lamp. Does that suit?", True),
        ("The green lamp comes to $12. Want that?", True),
        ("You have a red lamp and more.", None),
        ("You will get a confirmation email.", None),
        ("I can see the order. Did it arrive damaged?", None),
        ("Before I proceed, what is your name?", None),
    ],
)
async def test_a_proposal_that_is_not_what_was_asked_for_is_turned_down(proposal, agrees):
    sheet = [Fact(when="proposed", cues=["red lamp"], unless=["green lamp"], say="No, the green one.")]
    message = (await _turn(sheet, proposal)).message

    assert (message.metadata["agrees"], message.content.startswith("No,")) == (agrees, agrees is False)


async def test_a_closing_remark_draws_no_facts_and_can_end_the_conversation():
    answers = await _answers("Done. Is there anything else I can help with?", "Goodbye.", can_end=True)

    assert answers == ["Thank you. That is all I needed.", "Thank you. That is all I needed. <DONE>"]


async def test_a_change_of_mind_stays_the_users_last_word():
    answers = await _answers("Shall I go ahead?", "What is your e-mail?")

    assert answers == ["Make it the green one.", "It is ada@example.com. Make it the green one."]


@pytest.mark.parametrize(
    "said",
    [
        "Opened items have a shorter window. What is your email?",
        "Your email address is required. Could you send it?",
        "Opened items can be swapped. Please send:\n\n1. Your name.\n2. Your email",
        "We have to have these:\n- a name\n- an email\n\nCan you send them?",
        "How can I reach you, e.g. by email?",
        "Before I do anything else, what is your email?",
    ],
)
async def test_a_cue_counts_where_it_is_asked_about_and_not_in_passing(said):
    assert await _answers(said) == ["It is ada@example.com."]


async def test_asking_for_consent_draws_only_a_fact_that_the_offer_depends_on():
    plain, conditional = "You will get an email. Shall I swap it?", "It is free unless opened. Shall I swap it?"

    assert await _answers(plain) == ["Make it the green one."]
    assert await _answers(conditional) == ["It is sealed. Make it the green one."]


async def test_consent_is_heard_beside_an_offer_of_more_help():
    assert await _answers("Shall I go ahead, or is there anything else?") == ["Make it the green one."]
    assert "Thank you" in (await _answers("Is there anything else you would like me to do, Ada?"))[0]


async def test_a_question_with_no_cue_draws_the_fact_that_it_names():
    sheet = [*SHEET, Fact(about="the order or its number", cues=["order number"], say="It is A-17.")]
    asked = Text(role="assistant", content="What is the reference of your order?")

    assert (await FactSheetUser(sheet).reply([asked], "")).message.content == "It is A-17."
