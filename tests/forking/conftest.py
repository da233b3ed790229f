import pytest

from tests.train.conftest import environment
from tests.worlds.conftest import any_server, mysql, postgres, shop
from thinkingbox.config import Config

__all__ = ["any_server", "environment", "mysql", "postgres", "shop"]


@pytest.fixture
def config(endpoint):
    return Config.model_validate({"user_model": endpoint.config("user")})
