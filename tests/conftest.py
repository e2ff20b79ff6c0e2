import gc
import logging
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from support import SHARED_DATA, VOCABULARY, review_rows, write_csv

os.environ.pop("MLFLOW_TRACKING_URI", None)
settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest file goes first, so that the other process has work for as long as it lasts."""
    items.sort(key=lambda item: item.path.name != "test_ray.py")


@pytest.fixture(scope="module", autouse=True)
def _spare_the_collector():
    """Or each of the runs' many collections walks through all that torch, TextAttack and MLflow have imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = logging.getLogger("advbench")
    yield
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    from advbench.testing import write_tiny_bert

    return write_tiny_bert(tmp_path_factory.mktemp("tiny") / "bert", VOCABULARY)


@pytest.fixture
def classifier(tiny):
    import torch

    from advbench.models.classifier import Classifier

    torch.manual_seed(0)
    return Classifier.load(tiny, 32, ("negative", "positive"))


@pytest.fixture(scope="session")
def reviews(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("data") / "reviews.csv", review_rows(400))


@pytest.fixture(scope="session")
def small(tiny, reviews):
    """Arguments of `advbench.run` under which the tiny model learns the reviews in a second or two."""
    settings = {"learning_rate": 5e-3, "epochs": 4, "patience": 4, "max_length": 32, "mlflow": False}
    return {"model": tiny.folder, "dataset": reviews, "attack": "deepwordbug", "examples": 16, "set": settings}


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return SHARED_DATA


@dataclass
class Ran:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    from advbench.cli.app import main

    def call(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        ran = Ran(stop.value.code or 0, *capsys.readouterr())
        assert ran.code == code, ran.err
        return ran

    return call


@pytest.fixture(scope="session")
def finished_run(small, tmp_path_factory):
    """A result folder that tests read and do not change."""
    import advbench

    out = Path(tmp_path_factory.mktemp("finished")) / "results"
    return out, advbench.run(**small, defense="ddm", out=out)
