import pytest
from app_cases import running


@pytest.fixture(scope="session")
def shared_app(tmp_path_factory):
    with running(tmp_path_factory.mktemp("app"), "--no-browser") as app:
        yield app


@pytest.fixture
def app(shared_app):
    """One server serves most tests, since each would have to load the library anew."""
    shared_app.ask("POST", "clear")
    return shared_app
