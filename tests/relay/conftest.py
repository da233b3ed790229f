import pytest


@pytest.fixture(autouse=True)
def _mock_providers(_private_settings, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.base_url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", endpoint.base_url.removesuffix("/v1"))
