from tests.analysis.conftest import tb as in_process

__all__ = ["in_process"]

collect_ignore_glob = ["*.*.*"]
