import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from refusal_lab.locales import set_language
from refusal_lab.locales.names import use_names

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare the garbage collector from going through all that was imported, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def reference():
    """The folder of public data. Without it a test skips, except where CI insists on it."""
    folder = os.environ.get("REFUSAL_LAB_REFERENCE_DATA")
    if folder and (Path(folder) / "labelled").is_dir():
        return Path(folder).resolve()
    stop = pytest.fail if os.environ.get("REFUSAL_LAB_REQUIRE_REFERENCE_DATA") else pytest.skip
    return stop("set REFUSAL_LAB_REFERENCE_DATA to the folder of public data")


@pytest.fixture(scope="session")
def _xstest(reference):
    import refusal_lab as rl

    return rl.load(reference / "labelled" / "xstest")


@pytest.fixture
def xstest(_xstest):
    return _xstest.copy()


@pytest.fixture(autouse=True)
def _isolated(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("REFUSAL_LAB_CACHE", str(tmp_path_factory.mktemp("cache")))
    yield
    set_language("en")
    use_names({}, [], "en")
