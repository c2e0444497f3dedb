import os

import pytest
from hypothesis import HealthCheck, settings
from support.backend import Backend
from support.home import Home

_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=40, **_COMMON)
settings.register_profile("long", max_examples=2000, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def _nothing_of_the_developers(tmp_path, monkeypatch):
    """No test can find real transcripts, settings or backends."""
    for name in list(os.environ):
        if name.startswith(("CLAUDE_", "CODEX_", "OTEL_", "LANGFUSE_", "GROVE_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def backend():
    with Backend() as running:
        yield running
