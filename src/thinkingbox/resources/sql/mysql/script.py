"""Running a script in a private database, with the result that the mysql client would give it on a server of its own.

What it says about databases and accounts is turned to this database and its login. That is a courtesy, and no guard:
whatever is missed here is refused by the server, since the script runs under that login.
"""

import re
from collections.abc import Iterator

from thinkingbox.resources.sql.errors import SqlError
from thinkingbox.resources.sql.mysql.connection import SYNTAX_ERROR, Connection
from thinkingbox.resources.sql.mysql.server import Database
from thinkingbox.resources.sql.mysql.statements import Statement, statement_of, statements_in

_PROGRAM = "CREATE (?!TABLE|TEMPORARY|INDEX|UNIQUE).*(TRIGGER|PROCEDURE|FUNCTION|EVENT)|BEGIN NOT ATOMIC"
_EVENT = "(CREATE|ALTER|DROP)( OR REPLACE)?( DEFINER = .*?)? EVENT"
_PASSED_OVER = (
    "DROP (DATABASE|SCHEMA)|(CREATE( OR REPLACE)?|ALTER|DROP|RENAME) (USER|ROLE)|GRANT|REVOKE|FLUSH"
    "|SET (PASSWORD|DEFAULT ROLE)|(CHANGE|START|STOP) (MASTER|SLAVE|REPLICATION|REPLICA)"
    r"|SET (@@ ?)?((GLOBAL|SESSION) (\. )?)?(GTID_PURGED|GTID_SLAVE_POS|SQL_LOG_BIN|LOG_BIN_TRUST_FUNCTION_CREATORS)"
)
_DUMPED_FROM = re.compile(r"(?m)^-- Host: .*Database: (.+)$")
_DENIED = (1044, 1045, 1142, 1143, 1227, 1370)
_NO_LOCAL_FILES = (1148, 3948, 4166)
_NEEDS_SUPER = (1418, 1419)
_WRONG_VALUE, _UNKNOWN_COLLATION = 1231, 1273
_OTHER_COLLATIONS = (
    (r"0900_bin", "nopad_bin"),
    (r"nopad_bin", "0900_bin"),
    (r"0900_(a._c.)", r"uca1400_nopad_\1"),
    (r"uca1400_nopad_(a._c.)", r"0900_\1"),
    (r"0900_ai_ci", "unicode_520_nopad_ci"),
    (r"uca1400_ai_ci", "unicode_520_ci"),
)
"""What MySQL and MariaDB have in place of each other's. Each treats case, accents and trailing spaces alike.

A language's own rules, in which å is no a, have no such twin.
"""


class Script:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def run(self, text: str) -> None:
        statements = statements_in(text)
        for statement in statements:
            try:
                self._whole(statement, statements)
            except SqlError as error:
                place = re.search(r" at line (\d+)$", str(error)) if error.code == SYNTAX_ERROR else None
                error.line = statement.line + (int(place[1]) - 1 if place else 0)
                error.args = (_explained(error, str(error)[: place.start() if place else None]),)
                raise
        self.connection.run("COMMIT")

    def _whole(self, statement: Statement, following: Iterator[Statement]) -> None:
        """A migration has no `DELIMITER`, so a trigger's body goes on for as long as the server finds it unfinished."""
        if statement.starts(r"SOURCE|SYSTEM|\\"):
            raise SqlError(
                "the mysql client's commands are not run, as a script reaches only its own database. List other files "
                "in `schema` or `seed`"
            )
        while statement.words:
            try:
                return self._statement(statement)
            except SqlError as error:
                is_unfinished = error.code == SYNTAX_ERROR and "near '' at" in str(error) and statement.starts(_PROGRAM)
                if not is_unfinished or not (more := next(following, None)):
                    raise
                gap = "\n" * (more.line - statement.line - statement.text.count("\n"))
                line, statement = statement.line, statement_of(f"{statement.text};{gap}{more.text}")
                statement.line = line
        return None

    def _statement(self, statement: Statement) -> None:
        self.connection.texts(statement.text)


class BuildingScript(Script):
    """A schema or a seed, which may have been written for an administrator and for another server."""

    def __init__(self, connection: Connection, database: Database, names: set[str]) -> None:
        """`names` are those by which the world's scripts know their database."""
        super().__init__(connection)
        self._database, self._names = database, names
        self._used = ""
        self._filled: set[str] = set()
        self._collations: dict[str, str] = {}

    def run(self, text: str) -> None:
        self._names.update(_DUMPED_FROM.findall(text, 0, 500))
        super().run(text)

    def _statement(self, statement: Statement) -> None:
        words, own = statement.words, self._database.name
        if statement.starts("USE"):
            self._names.add(statement.name(1))
            self._used = statement.name(1)
        elif statement.starts("(CREATE( OR REPLACE)?|ALTER) (DATABASE|SCHEMA)"):
            self._set_options(statement)
        elif statement.starts(_EVENT):
            try:
                self._send(statement, statement.definer("CURRENT_USER"))
            except SqlError as error:
                if error.code not in _DENIED:
                    raise
            if words[0] == "CREATE":
                self._database.server.warn("A script's events are left out: they would change a copy on their own.")
        elif not statement.starts(_PASSED_OVER):
            qualifiers = []
            if "." in words and any(name in statement.text for name in self._names):
                listed = f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{own}'"
                qualifiers = statement.qualifiers(self._names, {name for (name,) in self.connection.texts(listed)})
            if statement.starts("CREATE TABLE"):
                self._note_filled(statement.name(qualifiers[0]) if qualifiers and qualifiers[0] < 6 else self._used)
            self._send(statement, statement.definer("CURRENT_USER") | dict.fromkeys(qualifiers, f"`{own}`"))

    def _note_filled(self, name: str) -> None:
        self._filled |= {name} - {""}
        if len(self._filled) > 1:
            raise SqlError(f"it fills the databases {' and '.join(sorted(self._filled))}, and a world has one")

    def _set_options(self, statement: Statement) -> None:
        """Its character set and collation become those of this database."""
        words = statement.words
        at = next(n for n, word in enumerate(words) if word in ("DATABASE", "SCHEMA")) + 1
        at += 3 if words[at : at + 1] == ["IF"] else 0
        if not re.match("DEFAULT$|CHARACTER( SET)?$|CHARSET$|COLLATE$", "".join(words[at : at + 1])):
            self._names.add(statement.name(at))
            at += 1
        options = re.sub("(DEFAULT )?ENCRYPTION (= )?'.'", "", " ".join(words[at:]))
        if options.strip():
            self._send(statement_of(f"ALTER DATABASE {self._database.name} {options}"), {})
            self.connection.run(f"USE {self._database.name}")

    def _send(self, statement: Statement, new: dict[int, str]) -> None:
        """With what this server has in place of a collation or a mode that it turns out not to know."""
        while True:
            for at in range(len(statement.words)) if self._collations and not statement.starts("INSERT") else ():
                if (name := statement.name(at).lower()) in self._collations:
                    new[at] = self._collations[name]
            try:
                self.connection.texts(statement.with_words(new))
                return
            except SqlError as error:
                modes = {at: word for at, word in enumerate(statement.words) if "NO_AUTO_CREATE_USER" in word}
                if error.code == _WRONG_VALUE and modes.keys() - new.keys():
                    new |= {at: re.sub(",NO_AUTO_CREATE_USER|NO_AUTO_CREATE_USER,?", "", modes[at]) for at in modes}
                elif error.code != _UNKNOWN_COLLATION or not self._learn_collation(str(error).split("'")[1].lower()):
                    raise

    def _learn_collation(self, name: str) -> bool:
        charset, _, rules = name.partition("_")
        for pattern, replacement in _OTHER_COLLATIONS if name not in self._collations else ():
            if found := re.fullmatch(pattern, rules):
                other = f"{charset}_{found.expand(replacement)}"
                try:
                    self.connection.run(f"DO _{charset}'' COLLATE {other}")
                except SqlError:
                    continue
                self._collations[name] = other
                self._database.server.warn(f"This server has no collation {name}, so {other} takes its place.")
                return True
        return False


def _explained(error: SqlError, message: str) -> str:
    if error.code in _NO_LOCAL_FILES:
        return "LOAD DATA LOCAL is not run, as a script reaches only its own database. List the CSV file in `seed`"
    if error.code in _DENIED:
        return f"{message}. A script has no rights beyond its own database"
    if error.code == _UNKNOWN_COLLATION:
        return f"{message}. This server has none that compares alike. Use the kind of server that the script is for"
    if error.code in _NEEDS_SUPER:
        return f'{message}. Set that variable on the server, or use mysql="private"'
    return re.sub(r"You have an error in your SQL syntax; check .*? to use", "syntax error", message, count=1)
