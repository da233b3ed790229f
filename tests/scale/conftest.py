import pytest

from tests.scale.bank import Bank


@pytest.fixture
def bank(tmp_path, endpoint, tb):
    return Bank(tmp_path, endpoint, tb)


@pytest.fixture
def start(bank, spread):
    """Starts runs with the module's `spread`: the options and variables that say where their workers are."""
    runs, (options, env) = [], spread

    def start(*words):
        runs.append(bank.start(*options, *words, env=env))
        return runs[-1]

    yield start
    for run in runs:
        run.kill()
        run.communicate()
