"""The private MySQL or MariaDB server, with users and databases of the kind that a team has."""

import functools
import os
import secrets
from urllib.parse import urlsplit

import pymysql
import pytest

from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.mysql.private import installed_server, private_url

PASSWORD = "a-users-password"


@functools.cache
def administrator():
    """Its URL. Skips the test where there is no server."""
    try:
        installed_server()
    except InputError:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("MySQL is not installed")
    # The tests that all engines share join text with `||`.
    sql(url := private_url(), "SET GLOBAL sql_mode = CONCAT(@@sql_mode, ',PIPES_AS_CONCAT')")
    return url


def skip_unless_mariadb(why):
    if not installed_server()[1]:
        pytest.skip(why)


class Connection(pymysql.Connection):
    def execute(self, statement):
        (cursor := self.cursor()).execute(statement)
        return cursor


def connect(url, **options):
    address = urlsplit(url)
    login = {"user": address.username, "password": address.password, "database": address.path[1:] or None}
    return Connection(host=address.hostname, port=address.port, ssl_disabled=True, **login, **options)


def sql(url, *statements):
    """The rows of the last."""
    with connect(url, autocommit=True) as connection:
        return [list(connection.execute(each).fetchall()) for each in statements][-1]


def at(url, database):
    return f"{url.rpartition('/')[0]}/{database}"


def new_user(*grants):
    """The URL of one with no more rights than worlds need."""
    name, admin = f"user_{secrets.token_hex(4)}", administrator()
    needed = [f"GRANT CREATE USER ON *.* TO {name}", f"GRANT ALL ON `tb\\_%`.* TO {name} WITH GRANT OPTION"]
    sql(admin, f"CREATE USER {name} IDENTIFIED BY '{PASSWORD}'", *needed, *(f"GRANT {g} TO {name}" for g in grants))
    return f"mysql://{name}:{PASSWORD}@{admin.partition('@')[2]}"


def new_database(*statements, options=""):
    """Its name, and the administrator's URL for it. `{db}` in a statement is that name."""
    name = f"db_{secrets.token_hex(4)}"
    sql(
        administrator(),
        f"CREATE DATABASE {name} {options}",
        f"USE {name}",
        *(s.replace("{db}", name) for s in statements),
    )
    return name, at(administrator(), name)
