import gc
import hashlib
import os
import pickle
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import settings

from refusal_lab.judges import _text
from refusal_lab.locales import set_language
from refusal_lab.locales.names import use_names

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare the garbage collector from going through all that was imported, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def _remember_small_searches():
    """On a few replies a judge's time goes on compiling its patterns, and many tests judge the same few."""
    search, found = pc.match_substring_regex, {}

    def remembering(text, pattern):
        if not isinstance(text, pa.LargeStringArray) or len(text) > 1_000:
            return search(text, pattern)
        key = pattern, hashlib.sha256(pickle.dumps(text.view(pa.large_binary()).to_pylist())).digest()
        if key not in found:
            found[key] = search(text, pattern)
        return found[key]

    with mock.patch.object(_text, "pc", SimpleNamespace(**vars(pc) | {"match_substring_regex": remembering})):
        yield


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
