import pytest

from thinkingbox.diff.definitions import same_sql
from thinkingbox.resources.sql.postgres.statements import numbered

TRIGGER = "CREATE TRIGGER t AFTER INSERT ON a BEGIN {}; END"


@pytest.mark.parametrize(
    ("dialect", "one", "same", "other"),
    [
        ("sqlite", "CREATE INDEX i ON t (a)", 'create index "I" on [t](`a`) -- again', "CREATE INDEX i ON t (b)"),
        ("sqlite", "SELECT 'a b' ORDER BY 1", "select/**/'a b' order\n by 1", "SELECT 'A b' ORDER BY 1"),
        ("sqlite", "SELECT 'a'", "SELECT  'a'", "SELECT a"),
        ("sqlite", "SELECT 0x10", "select 0x10", "SELECT x'10'"),
        ("sqlite", *map(TRIGGER.format, ["REPLACE INTO b VALUES (1)", "replace into b values(1)", "SELECT 1"])),
        ("postgres", "AS $$ SELECT ARRAY['a'] $$", "AS $f$select array ['a']$f$", "AS $$ SELECT ARRAY['A'] $$"),
        ("postgres", r"SELECT E'\'a'", r"select E'\'a'", r"SELECT E'\'A'"),
        ("postgres", "AS $$ # it's Perl $$", "as $$ # it's Perl $$", "AS $$ # it's perl $$"),
    ],
)
def test_a_definition_may_be_retyped_but_not_changed(dialect, one, same, other):
    assert same_sql(one, same, dialect)
    assert not same_sql(one, other, dialect)


def test_only_marks_outside_quotes_and_comments_are_parameters():
    rest = r""", '?', E'\'?', $a$?$a$, "?" /* ? /* */ ? */ -- ?"""

    assert numbered(f"SELECT ?::int, ?||?{rest}") == f"SELECT $1::int, $2||$3{rest}"
