import time

import pytest

from tests.worlds.engines import connect
from tests.worlds.on_mysql import new_user
from tests.worlds.postgres import programs, running_postgres
from tests.worlds.shop import make_shop
from thinkingbox.core.messages import ToolCall
from thinkingbox.resources.sql.postgres.private import private_url
from thinkingbox.sandbox import Sandbox


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as url:
        yield url


@pytest.fixture(scope="session")
def superuser():
    programs()
    return private_url()


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def server(request):
    """What to pass as a world's `postgres`."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture(scope="session")
def mysql():
    return new_user()


@pytest.fixture(scope="session", params=["sqlite", "postgres", "mysql"])
def any_server(request):
    """What to pass to `on`."""
    return None if request.param == "sqlite" else request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def shop(any_server):
    return make_shop(any_server)


@pytest.fixture
async def sandbox():
    async with Sandbox() as opened:
        yield opened


@pytest.fixture
def host_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()


async def call(episode, name, /, **arguments):
    return (await episode.step([ToolCall(name=name, arguments=arguments)])).messages[-1].content


async def play(sandbox, task, *calls):
    async with sandbox.episode(task) as episode:
        for name, arguments in calls:
            await call(episode, name, **arguments)
        return await episode.grade()


async def with_sql(sandbox, task, *statements):
    async with sandbox.episode(task) as episode:
        connection = connect(await episode.toolbox.database_url())
        for statement in statements:
            connection.execute(statement)
        connection.commit()
        connection.close()
        return await episode.grade()


def effects(trial):
    [only] = trial.stored_context().effects.values()
    return only


def differences(trial):
    return [(each["kind"], each["change"], each["table"], each["column"]) for each in effects(trial)["state_diff"]]
