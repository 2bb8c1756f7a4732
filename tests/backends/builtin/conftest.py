import pytest
from huggingface_hub import constants

from tests.backends.builtin.mock_hub import MockHub
from tests.backends.builtin.tiny import write_gguf


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mock hub and an empty cache, for this process and for its children."""
    with MockHub() as mock:
        mock.cache = tmp_path / "hf" / "hub"
        monkeypatch.setenv("HF_ENDPOINT", mock.url)
        monkeypatch.setenv("HF_HOME", str(mock.cache.parent))
        monkeypatch.setenv("HF_HUB_CACHE", str(mock.cache))
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        # The library has read its variables already.
        for name, value in {
            "ENDPOINT": mock.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": mock.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(mock.cache),
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
        yield mock


@pytest.fixture(scope="session")
def tiny_gguf(tmp_path_factory):
    return write_gguf(tmp_path_factory.mktemp("tiny model, ü"))
