"""Personal details and secrets leave the files, and what held between them still holds."""

import json
import re
from datetime import date
from ipaddress import ip_address

import pytest

from tests.incidents import shop
from thinkingbox.authoring.incidents.details import Details
from thinkingbox.authoring.incidents.pseudonyms import Pseudonyms

SHOP = shop.SCHEMA + shop.ROWS
PERSON = {
    "first_name": "Zoë",
    "last_name": "O'Marchetti-Vey",
    "street": "19 Kestrel Hollow Road",
    "city": "São Tomé",
    "zip": "94107",
    "phone": "+1 (415) 867-5309",
    "dob": "1984-03-09",
    "username": "zed_84",
    "card_number": "4111111111111111",
}


def replaced(value, *known):
    details = Details()
    details.learn([*known, value])
    return Pseudonyms(details).apply(value)


@pytest.mark.parametrize(
    "text",
    [
        "zoe, ZOË and Zoe\u0308's",
        r"Zo\u00eb, Zo%C3%AB, Zo&euml; or\nZoe",
        "zoe_marchetti_12 ZoeMarchetti zmarchetti /u/zoe%20marchetti",
        "kestrel hollow rd, sao tome 94107-1234",
        "4158675309, 867 5309, ending in 5309",
        "March 9, 1984 or 03/09/1984 or 1984-03-09T00:00",
        "ZED_84 paid with 4111 1111 1111 1111, last four digits are 1111",
        json.dumps({"note": json.dumps({"to": ["Zoë"]}), "Marchetti": 1}),
    ],
)
def test_a_known_detail_is_replaced_in_any_spelling(text):
    gone = r"(?i)zo[eë\\%&]|marchetti|kestrel|hollow|tome|94107|5309|march 9|03.09|zed|1111"

    assert re.findall(gone, replaced(text, PERSON)) == []


@pytest.mark.parametrize(
    ("text", "gone"),
    [
        ("My name is Priya Natarajan and my wife Ottilie agrees. priya", "Priya|Natarajan|Ottilie|priya"),
        ("my name is priya natarajan", "priya|natarajan"),
        ("Write to p.n+x@corp.co.uk or p.n%40corp.co.uk", "p\\.n|corp"),
        ("Ship to 221B Baker Street, London NW1 6XE.", "Baker|London|6XE"),
        ("It's 4 privet road, or Lindenstraße 12", "privet|Linden"),
        ("Call 0171 2345678 or +44 20 7946 0958", "2345678|0958"),
        ("I was born on the 9th of March 1984, and his birthday is June 27.", "9th|March 9|June 27"),
        ("At 51.50735, -0.12776, or POINT(-0.12776 51.50735), or /map?lat=51.50735&lng=-0.12776", "5073|1277"),
        ('{"type": "Point", "coordinates": [-0.12776, 51.50735]}', "5073|1277"),
        ("SSN 078-05-1120, from 203.0.113.77", "1120|113"),
        ("Name: Priya Natarajan\nEmail: none\nPhone number: 79460958", "Priya|Natarajan|0958"),
        ("Row(id=1, first_name='Priya', city='Leeds')", "Priya|Leeds"),
        ('{"customer": {"name": "山田 太郎", "note": "山田様へ", "mobile": 7946095812}}', "山田|太郎|5812"),
    ],
)
def test_a_detail_that_no_row_has_is_told_by_its_shape(text, gone):
    assert re.findall(gone, replaced(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        "Will you mark order 94108 as paid? I will pay the bill in may, at the main desk.",
        "This is Urgent. I am Not happy: the token is invalid and my password was reset.",
        "Order 1234567 of 2026-03-01 10:00:00 cost 1,200.50, ref 550e8400-e29b-41d4-a716-446655440000.",
        '{"name": "Desk lamp", "input_tokens": 1200, "token_type": "bearer", "email_verified": "yes", "total": 1.10}',
    ],
)
def test_what_is_no_detail_is_left_as_it_is(text):
    assert replaced(text, {"full_name": "Will Mark", "nickname": "Bill May", "street": "1 Main St"}) == text


def test_what_matched_still_matches_and_what_did_not_does_not():
    given = ["Ada@Corp.com", "ada@corp.com", "a.da@corp.com", "bo@corp.com", "bo@else.com", "Zoë", "Zoe", "ZOE"]
    new = replaced(given, PERSON)

    assert len(set(new)) == len(given)
    assert (new[0].lower(), new[6].upper()) == (new[1], new[7])
    assert new[1].partition("@")[2] == new[3].partition("@")[2] != new[4].partition("@")[2]


def test_an_address_made_of_a_name_is_made_of_its_stand_in():
    person = {"first_name": "Ada", "last_name": "Vey", "email": "ada.vey@corp.com", "note": "Ada Vey"}
    new = replaced(person | {"policy": "Send parcels to parcels@corp.com"})

    assert new["note"] == f"{new['first_name']} {new['last_name']}"
    assert new["email"].startswith(new["note"].lower().replace(" ", ".") + "@")
    assert new["policy"].startswith("Send parcels to ")


def test_a_name_that_is_a_small_word_is_replaced_only_as_a_name():
    new = replaced({"full_name": "Linh Do", "contact": "Łukasz, desk 4", "note": "Do ask Linh Do what to do."})

    assert new["note"] == f"Do ask {new['full_name']} what to do."
    assert not re.search(r"Linh|\bDo\b|ukasz", new["full_name"] + new["contact"])


def test_stand_ins_pass_the_checks_that_the_details_did():
    given = {"iban": "DE89370400440532013000", "card_number": "4111111111111111", "ip": "203.0.113.77"}
    new = replaced(given | {"dob": "1984-03-09"})

    assert not set(new.values()) & {*given.values(), "1984-03-09"}
    assert int("".join(str(int(each, 36)) for each in new["iban"][4:] + new["iban"][:4])) % 97 == 1
    assert sum(sum(divmod(int(d) * (1 + at % 2), 10)) for at, d in enumerate(new["card_number"][::-1])) % 10 == 0
    assert ip_address(new["ip"]) and new["dob"].startswith("1984-")


def test_rows_words_arguments_and_results_agree(imported):
    found = {"id": 1, "first_name": "Zoë", "email": "zmarch@fastmail.net"}
    written = imported(SHOP, "Zoë", ("find_customer", {"email": "zmarch@fastmail.net"}, found))
    [customer] = written.rows["customers"]
    ship_to = json.loads(written.rows["orders"][0]["ship_to"])

    assert re.findall(shop.DETAILS, written.everything) == []
    assert (written.said, written.arguments) == ([customer["first_name"]], [{"email": customer["email"]}])
    assert json.loads(written.results[0]).items() <= customer.items()
    assert ship_to["name"] == f"{customer['first_name']} {customer['last_name']}"
    assert ship_to["line1"] == customer["street"].replace("Road", "Rd")


@pytest.mark.parametrize(
    ("tool", "arguments", "result"),
    [
        ("find_user_by_name", {"name": "Priya Natarajan"}, "none"),
        ("search_customers", {"query": "Priya Natarajan"}, []),
        ("create_booking", {"name": "Priya Natarajan"}, {}),
        ("get_customer_details", {}, "name: Priya Natarajan"),
        ("list_customers", {}, {"results": [{"name": "Priya Natarajan"}]}),
        ("get", {}, {"users": {"u1": {"name": "Priya Natarajan"}}}),
        ("get", {}, {"vorname": "Priya", "nachname": "Natarajan"}),
        ("get", {}, {"email": "priya.natarajan@corp.com"}),
        ("get", {"user_id": "priya_natarajan_4421"}, {}),
        ("get", {}, {"fields": [{"key": "full_name", "value": "Priya Natarajan"}]}),
        ("get", {}, "<order><customerName>Priya Natarajan</customerName></order>"),
        ("get", {}, "{'customer': {'name': 'Priya Natarajan'}}"),
        ("sql", {"q": "SELECT 1 WHERE last_name = 'natarajan' AND first_name = 'priya'"}, ""),
        ("sql", {}, "first_name,last_name\nPriya,Natarajan"),
        ("sql", {}, "| id | full_name |\n|--|--|\n| 1 | Priya Natarajan |"),
        ("sql", {}, {"columns": ["id", "full_name"], "rows": [[1, "Priya Natarajan"]]}),
    ],
)
def test_a_name_that_a_call_holds_is_replaced_in_small_letters_too(imported, tool, arguments, result):
    written = imported("CREATE TABLE t (a)", "hi, priya natarajan here. it is for priya", (tool, arguments, result))

    assert re.findall("(?i)priya|natarajan", written.everything) == []


def test_a_known_name_is_replaced_with_an_ending_or_as_it_is_typed():
    people = [{"full_name": each} for each in ("Priya Natarajan", "Jo Müller", "Al McDonald", "山田太郎")]
    new = replaced("Priyas Paket, natarajanem, mueller, mc donald, 山田さん; Herrn Okonkwo, mr adeyemi", *people)

    assert re.findall("(?i)priya|natarajan|mueller|donald|山田|okonkwo|adeyemi", new) == []


def test_a_title_in_capitals_before_a_small_word_names_nobody():
    assert replaced("the MR failed") == "the MR failed"
    assert "ADEYEMI" not in replaced("ask for MR ADEYEMI")


def test_a_result_too_deep_for_pythons_parser_is_read_as_text():
    text = "{'first_name': 'Priya', 'a': " + "-" * 5000 + "1}"

    assert "Priya" not in replaced({"result": text})["result"]


def test_the_names_of_things_in_calls_and_tables_stay(imported):
    steps = [
        {"role": "system", "content": "| Customer | Discount |\n|--|--|\n| Platinum | 5 |"},
        "my desk lamp, as a platinum member",
        ("get_user_orders", {"user_id": "cust_demo_1"}, {"results": [{"name": "Desk Lamp"}]}),
        ("search_products", {"query": "Desk Lamp"}, "id,name\n1,Desk Lamp"),
    ]
    written = imported("CREATE TABLE t (a)", *steps)

    assert (written.said, written.arguments) == (steps[1:2], [each[1] for each in steps[2:]])
    assert written.everything.count("Desk Lamp") == 4


def test_keys_choices_and_unique_columns_still_hold(imported):
    written = imported(
        """
        CREATE TABLE users (login TEXT PRIMARY KEY, name TEXT UNIQUE, plan TEXT CHECK (plan IN ('Gold', 'Grant')));
        CREATE TABLE posts (id INTEGER PRIMARY KEY, by TEXT REFERENCES users, photo BLOB);
        INSERT INTO users VALUES ('mark', 'Mark Grant', 'Grant');
        INSERT INTO posts VALUES (1, 'mark', CAST('a photograph of Mark' AS BLOB));
        """,
        "Delete post 1.",
        ("list_posts", {"whose": "mark"}, "[]"),
    )

    assert written.column("users", "login") == written.column("posts", "by") == [written.arguments[0]["whose"]]
    assert written.column("users", "plan") == ["Grant"]
    assert not re.search(f"(?i)mark|{b'Mark'.hex()}", written.everything)


@pytest.mark.parametrize("keep_personal", [False, True])
def test_secrets_never_get_through(keep_personal, imported):
    key = "sk-" + "live4Fq9" * 3
    written = imported(
        """
        CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, pin INTEGER, password_hash TEXT, profile JSON,
            hook TEXT DEFAULT 'https://hooks:inschema99@hooks.test');
        CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
        CREATE TABLE api_keys (key TEXT PRIMARY KEY, user_id INTEGER REFERENCES users);
        INSERT INTO users VALUES (1, 'Ottilie', 4821, 'pbkdf2$salty$Qx7', '{"oauth": {"refresh": "fresher"}}', NULL);
        INSERT INTO settings VALUES ('smtp_password', 'swordfish'), ('currency', 'EUR');
        INSERT INTO api_keys VALUES ('opensesame', 1);
        """,
        {"role": "system", "content": f"Use {key} and postgres://app:s3cr3t@db/app."},
        "I am user 1, and my password is tr0ub4dor&3. It's 4821.",
        ("sign_in", {"user_id": 1, "pin": 4821, "headers": {"Authorization": "Bearer abcdefgh"}}, "token=zq81xk"),
        keep_personal=keep_personal,
        keep=["users.password_hash"],
    )
    secrets = "live4|s3cr3t|tr0ub4dor|4821|salty|fresher|swordfish|opensesame|abcdefgh|zq81xk|inschema"

    assert re.findall(secrets, written.everything) == []
    assert written.arguments[0]["pin"] == written.column("users", "pin")[0] == int(written.said[0][-5:-1])
    assert ("Ottilie" in written.everything, "EUR" in written.everything) == (keep_personal, True)


@pytest.mark.parametrize(
    "result",
    [
        {"name": {"first": "Zoltan", "last": "Marchetti"}},
        {"name": [{"family": "Marchetti", "given": ["Zoltan"]}]},
        {"passengers": ["Zoltan Marchetti"]},
        {"shipping": {"name": "Zoltan Marchetti", "address": {"line": ["Kestrel Hollow 19"], "locality": "Tomeville"}}},
        {"to": "Zoltan Marchetti <zm@example.org>"},
        {"phones": [{"type": "home", "value": "4158675309"}]},
        {"mobile": 4158675309.0, "card": {"number": 4111111111111111}},
        {"dob": "March 9, 1984"},
        {"dob": 19840309},
    ],
)
def test_a_detail_is_found_as_apis_nest_and_spell_it(result):
    others = {"shipping": {"name": "Express"}, "page": {"first": "Start", "number": 1234}, "token_balance": 1500}
    others["salt"] = 1.5

    new, kept = replaced([result, others])

    assert re.findall("Zoltan|Marchetti|Kestrel|Tomeville|5309|111111|March 9|0309", str(new)) == []
    assert kept == others


@pytest.mark.parametrize(
    "spelt",
    [
        lambda day: {"dob_yyyy": day.year, "dob_mm": day.month, "dob_dd": day.day},
        lambda day: {"birth_year": day.year, "birth_month": day.month, "birth_day": day.day},
        lambda day: {"dob": {"day": day.day, "month": day.month, "year": day.year}},
        lambda day: {"dobMonth": f"{day:%m}", "dobDay": f"{day:%d}"},
        lambda day: {"month_of_birth": f"{day:%B}", "day_of_birth": str(day.day), "year_of_birth": str(day.year)},
    ],
)
def test_a_birthday_in_parts_moves_with_the_whole_date(spelt):
    others = {"card": {"month": 3, "day": 9}, "start_month": 3, "start_day": 9}

    parts, whole, kept = replaced([spelt(date(1984, 3, 9)), {"born_on": "1984-03-09"}, others])

    assert parts == spelt(date.fromisoformat(whole["born_on"])) != spelt(date(1984, 3, 9))
    assert kept == others


@pytest.mark.parametrize("keep_personal", [False, True])
def test_a_birthday_over_columns_is_replaced_in_rows_words_and_arguments(imported, keep_personal):
    script = """CREATE TABLE staff (id INTEGER PRIMARY KEY, birth_year INTEGER, birth_month INTEGER, birth_day INTEGER);
    INSERT INTO staff VALUES (7, 1984, 3, 9)"""
    call = ("verify", {"staff_id": 7, "birth_month": 3, "birth_day": 9}, "Verified.")

    written = imported(script, "It is 03/09/1984.", call, keep_personal=keep_personal)

    born = date(*(written.column("staff", f"birth_{part}")[0] for part in ("year", "month", "day")))
    assert (born.year, born == date(1984, 3, 9)) == (1984, keep_personal)
    assert written.said == [f"It is {born:%m/%d/%Y}."]
    assert written.arguments == [{"staff_id": 7, "birth_month": born.month, "birth_day": born.day}]


def test_a_personal_column_may_hold_fractions(imported):
    script = "CREATE TABLE staff (id INTEGER PRIMARY KEY, pay REAL); INSERT INTO staff VALUES (7, 5123.75)"

    written = imported(script, "Why?", ("get_staff", {"staff_id": 7}, "Paid 5123.75"), personal=["staff.pay"])

    assert "5123.75" not in written.everything and written.results == [f"Paid {written.column('staff', 'pay')[0]}"]


def test_columns_can_be_named_as_personal_or_not(imported):
    written = imported(SHOP, "Where is order 9, the rug?", personal=["orders.item"], keep=["customers.street"])

    assert "rug" not in written.everything
    assert written.column("orders", "item")[0] in written.said[0]
    assert written.column("customers", "street") == ["7 Quarry Street"]


def test_a_name_that_only_free_text_has_is_replaced_and_the_applications_own_words_stay(imported):
    script = """CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, note TEXT);
    INSERT INTO orders VALUES (9, 'Kestrel Lamp', 'Leave with Ingrid Solberg. Tobias said so.')"""
    call = ("add_note", {"order_id": 9, "text": "For Ottilie"}, "Noted.")

    written = imported(script, "Give order 9, the Kestrel Lamp, to Ottilie by March 3. Delivery is late.", call)

    assert re.findall("Ottilie|Ingrid|Solberg|Tobias", written.everything) == []
    name = written.arguments[0]["text"].removeprefix("For ")
    assert written.said == [f"Give order 9, the Kestrel Lamp, to {name} by March 3. Delivery is late."]
    assert "Put back any" in written.source.replace("\n#   ", " ")


@pytest.mark.parametrize("reason", ["Damaged", "Wrong Size"])
def test_things_and_a_tools_choices_are_not_taken_for_names(imported, reason):
    said = f"Return the Wireless Mouse of order 9 to my Mastercard, and put {reason} as the reason."

    written = imported(SHOP, said, ("return_item", {"order_id": 9, "reason": reason}, "Returned."))

    assert (written.said, written.arguments) == ([said], [{"order_id": 9, "reason": reason}])


def test_where_every_noun_has_a_capital_a_word_that_may_be_a_name_is_pointed_out(imported):
    written = imported(SHOP, "Bitte gib 9 an Ottilie und nicht an Kwame.")

    assert "may be names: Ottilie." in written.source.replace("\n#   ", " ")
