"""A script's statement with stand-ins for the roles that it names. What it does to roles is done to theirs."""

from psycopg.sql import Literal

from thinkingbox.resources.sql.postgres.roles import Roles
from thinkingbox.resources.sql.postgres.server import Connection
from thinkingbox.resources.sql.postgres.statements import Statement, statements_in

_NO_NAMES = ("PUBLIC", "CURRENT_USER", "CURRENT_ROLE")
_OWNERS = ("postgres", "pg_database_owner")
_ROLE = "(ROLE|GROUP|USER(?! MAPPING))"
_MORE_NAMES = ("FOR ROLE", "FOR USER", "GRANTED BY")
_BEFORE_A_STATEMENT = ("BEGIN", "THEN", "ELSE", "LOOP")


class StandIns:
    def __init__(self, roles: Roles, connection: Connection) -> None:
        self._roles, self._connection = roles, connection

    def rewritten(self, statement: Statement) -> str:
        """Empty if nothing is left to run in the database."""
        if statement.starts("DO"):
            return self._block(statement)
        if statement.starts(f"(CREATE|ALTER) {_ROLE}"):
            self._define(statement)
            return ""
        if statement.starts(f"(DROP|COMMENT ON) {_ROLE}"):
            return ""
        if statement.starts("RESET SESSION AUTHORIZATION|SET( SESSION| LOCAL)? (ROLE|SESSION AUTHORIZATION)"):
            return self._set_role(statement)
        if statement.starts("GRANT|REVOKE|ALTER DEFAULT PRIVILEGES"):
            return self._grant(statement)
        words, new = statement.words, dict[int, str]()
        if statement.starts("(CREATE|ALTER) POLICY") and "RENAME" not in words:
            head = next((at for at, word in enumerate(words) if word == "("), len(words))
            new = self._names(statement, *(at for at in range(head) if words[at] == "TO"))
        elif statement.starts("(REASSIGN|DROP) OWNED"):
            new = self._names(statement, *_places(words, "BY"), *_places(words, "TO"))
        elif statement.starts("CREATE SCHEMA") and "AUTHORIZATION" in words:
            at = words.index("AUTHORIZATION")
            new = self._names(statement, at)
            if words[at - 1] in ("SCHEMA", "EXISTS") and new:
                new[at] = f"{statement.after(at + 1).text.split()[0]} AUTHORIZATION"
        elif statement.starts("ALTER") and "RENAME" not in words:
            new = self._names(statement, *(at for at in _places(words, "TO") if words[at - 1] == "OWNER"))
            if new:
                self._roles.let_build(self._connection)
        return statement.replaced(new)

    def _stand_in(self, name: str) -> str:
        return self._roles.stand_in(name, is_superuser=name in _OWNERS)

    def _names(self, statement: Statement, *keywords: int) -> dict[int, str]:
        """The stand-ins for the list that follows each of these places."""
        words, new = statement.words, {}
        for at in keywords:
            while at + 1 < len(words):
                at += 2 if words[at + 1] == "GROUP" and at + 2 < len(words) else 1
                if words[at] == "SESSION_USER":
                    new[at] = self._roles.owner
                elif words[at] not in _NO_NAMES and words[at] != '"PUBLIC"':
                    new[at] = self._stand_in(statement.name(at))
                if words[(at := at + 1) : at + 1] != [","]:
                    break
        return new

    def _define(self, statement: Statement) -> None:
        words, roles = statement.words, self._roles
        if len(words) < 3 or words[2] in (*_NO_NAMES, "ALL") or "SET" in words:
            return
        if "SUPERUSER" in words[3:]:
            roles.stand_in(statement.name(2), is_superuser=True)
        made = self._stand_in(statement.name(2))
        if made != roles.owner and {"BYPASSRLS", "NOBYPASSRLS"} & set(words[3:]):
            roles.bypass_row_security(made, bypass="BYPASSRLS" in words[3:])
        if "NOINHERIT" in words[3:] and made != roles.owner:
            roles.stop_inheriting(made)
        for at in range(3, len(words) - 1):
            if words[at] in ("ROLE", "GROUP", "USER", "ADMIN") and words[at - 1] not in ("DROP", ",", "ROLE"):
                for other in self._names(statement, at).values():
                    roles.join(*((other, made) if words[at - 1] == "IN" else (made, other)))

    def _set_role(self, statement: Statement) -> str:
        last = len(statement.words) - 1
        if statement.words[last] in ("AUTHORIZATION", "DEFAULT", "NONE"):
            return "RESET ROLE"
        self._roles.let_build(self._connection)
        return f"SET {'LOCAL ' * (statement.words[1] == 'LOCAL')}ROLE {self._stand_in(statement.name(last))}"

    def _grant(self, statement: Statement) -> str:
        words = statement.words
        grantees = self._names(statement, *_places(words, "FROM" if "REVOKE" in words else "TO")[-1:])
        if "ON" not in words:
            for group in self._names(statement, 0).values() if "OPTION" not in words[:3] else ():
                for member in grantees.values():
                    (self._roles.join if words[0] == "GRANT" else self._roles.leave)(group, member)
            return ""
        on = words.index("ON")
        if statement.after(on).starts("ON (DATABASE|TABLESPACE|PARAMETER) (?!TO|FROM)[^ ]+"):
            return ""
        others = [at for at in range(1, len(words)) if " ".join(words[at - 1 : at + 1]) in _MORE_NAMES]
        new = grantees | self._names(statement, *others)
        if "MAINTAIN" in words[:on] and self._connection.info.server_version < 170000:
            at = words.index("MAINTAIN")
            comma = next((each for each in (at - 1, at + 1) if words[each] == ","), None)
            if comma is None:
                return ""
            new |= {at: "", comma: ""}
        return statement.replaced(new)

    def _block(self, statement: Statement) -> str:
        """A migration often makes its roles in a `DO`, if they are missing."""
        at = max(range(len(statement.words)), key=lambda place: statement.words[place].endswith(("$", "'")))
        body = list(statements_in(statement.name(at)))
        made = {part.name(n + 2) for part in body for n in _places(part.words, "CREATE")}
        existing = {*self._roles.stand_ins, *_OWNERS, *({self._roles.role} - made)}
        parts = [self._step(part, existing) for part in body]
        is_changed = parts != [part.text for part in body]
        return statement.replaced({at: Literal("; ".join(parts)).as_string()} if is_changed else {})

    def _step(self, part: Statement, existing: set[str | None]) -> str:
        """Whether a role exists is a question about the world, and not about the server."""
        words = part.words
        new = {
            at: f"'{self._stand_in(part.name(at)) if part.name(at) in existing else ''}'"
            for at in range(2, len(words))
            if words[at - 2] in ("ROLNAME", "USENAME") and words[at - 1] == "=" and words[at].startswith("'")
        }
        starts = [0, *(at + 1 for at, word in enumerate(words) if word in _BEFORE_A_STATEMENT)]
        first = next((at for at in starts if part.after(at).starts("CREATE|ALTER|DROP|GRANT|REVOKE")), None)
        if first is not None and (text := self.rewritten(inner := part.after(first))) != inner.text:
            new |= dict.fromkeys(range(first, len(words)), "") | {first: text or "NULL"}
        return part.replaced(new)


def _places(words: list[str], keyword: str) -> list[int]:
    return [at for at, word in enumerate(words) if word == keyword]
