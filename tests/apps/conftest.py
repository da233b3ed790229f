import pytest


@pytest.fixture
def quick(tmp_path):
    """Options with which grading waits a tenth of a second."""
    (tmp_path / "quick.yaml").write_text("limits: {settle_seconds: 0.1}")
    return {"config": tmp_path / "quick.yaml"}
