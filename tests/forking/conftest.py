from tests.train.conftest import config, environment
from tests.worlds.conftest import any_server, mysql, postgres, shop

__all__ = ["any_server", "config", "environment", "mysql", "postgres", "shop"]
