"""Objects that only the driver knows reach another process. No Ray is started."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

from advbench.core.code_files import load_from_file
from advbench.core.environment import changed_environment
from advbench.distributed.cluster import code_to_send
from advbench.distributed.transport import Transport

NOTEBOOK = '''
import os
from dataclasses import dataclass
import numpy as np
from pydantic import Field, field_validator
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
import in_memory
from advbench.evaluation.victims import VictimSpec
from advbench.plugin import Attack, Attempt, Defense, Example, Predictor, StandaloneDefense

SPELLINGS = {"g00d": "good"}
def respell(text):
    return " ".join(SPELLINGS.get(word, word) for word in text.split())

class Repeat(Defense):
    times: int = Field(default=1, ge=1)
    """How often."""
    def clean(self, text):
        return super().clean(respell(text)) * self.times

class Append(Attack):
    suffix: str = "!"
    @field_validator("suffix")
    @classmethod
    def lower(cls, suffix):
        return suffix.lower()
    def run(self, predictor, examples, context):
        for example in examples:
            yield Attempt(example, (example.texts[0] + self.suffix,))

class Fitted(Predictor):
    def __init__(self, pipeline, device):
        self.pipeline, self.device = pipeline, device
    def logits(self, texts, rng):
        return self.pipeline.predict_log_proba([text for text, in texts])

class Standalone(StandaloneDefense):
    @property
    def model_name(self):
        return "pipeline"
    def statistics(self, dataset):
        return {}
    def predictor(self, statistics, device):
        return Fitted(statistics["pipeline"], device)

@dataclass(frozen=True)
class Task:
    victim: VictimSpec
    things: dict
    def run(self, predictor):
        things = self.things
        (attempt,) = things["attack"].run(predictor, [Example("1", ("a",), 0)], None)
        yield {
            "classes": predictor.logits([("g00d",), ("bad",)], None).argmax(1).tolist(),
            "instance": things["defense"].clean("g00d"),
            "class": [type(things["defense"]) is things["class"], things["class"](times="3").clean("a")],
            "attack": [attempt.texts[0], type(things["attack"])(suffix="B").suffix],
            "functions": [function("g00d") for function in things["functions"]] + [in_memory.shout("a")],
            "device": [predictor.device, os.environ["CUDA_VISIBLE_DEVICES"]],
        }

pipeline = make_pipeline(CountVectorizer(preprocessor=respell), LogisticRegression()).fit(["good", "bad"], [1, 0])
things = {"defense": Repeat(times=2), "class": Repeat, "attack": Append(suffix="?")}
things["functions"] = [respell, lambda text: text[::-1], in_memory.shout, *from_file]
task = Task(VictimSpec("key", "name", Standalone(), {"pipeline": pipeline}, None, False, 32, "cuda"), things)
'''

WORKER = """
import json, sys
from pathlib import Path
from advbench.distributed.pool import _Evaluator
from advbench.distributed.supply import Share
from advbench.distributed.transport import Transport
class OnOneDisk(Transport):
    def fetch(self, files):
        return Path(files.path)
evaluator, packed = _Evaluator(OnOneDisk(None, "", ""), Share(1, 0, 1)), sys.stdin.buffer.read()
print(json.dumps(evaluator.run(packed) + evaluator.run(packed)))
"""

PLUGIN_FILE = """
def title(text):
    return text.title()
def make():
    return lambda text: title(text) + "."
"""


@pytest.fixture
def in_memory(monkeypatch):
    module = ModuleType("in_memory")
    exec("def shout(text): return text.upper()", vars(module))
    monkeypatch.setitem(sys.modules, "in_memory", module)


@pytest.mark.slow
def test_a_notebooks_objects_work_in_a_worker_without_a_gpu(in_memory, monkeypatch):
    monkeypatch.setattr("advbench.distributed.transport.found_models", {})
    (file := Path("plugin.py").absolute()).write_text(PLUGIN_FILE)
    cell = {"__name__": "__main__", "from_file": [load_from_file(file, "title"), load_from_file(file, "make")()]}
    exec(NOTEBOOK, cell)
    packed = Transport(None, "", "").pack(cell["task"])
    worker = subprocess.run([sys.executable, "-c", WORKER], input=packed, stdout=subprocess.PIPE, check=True)
    expected = {
        "classes": [1, 0],
        "instance": "goodgood",
        "class": [True, "aaa"],
        "attack": ["a?", "b"],
        "functions": ["good", "d00g", "G00D", "G00D", "G00D.", "A"],
        "device": ["cpu", "-1"],
    }
    assert json.loads(worker.stdout) == [expected, expected]


def test_only_code_that_has_a_file_is_sent_to_a_cluster(in_memory, tmp_path, monkeypatch):
    for name in ("lone.py", "whole/__init__.py", "whole/part.py", "bare/part.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.syspath_prepend(tmp_path)
    own = code_to_send([])
    sent = code_to_send(
        ["__main__", "in_memory", "never_loaded", "builtins", "html", "lone", "whole.part", "bare.part"]
    )
    assert [Path(path).name for path in own] == [
        "advbench",
        *(f"advbench_{name}" for name in ("attacks", "defenses", "runtime", "tuning")),
    ]
    assert sent == own + [str(tmp_path / name) for name in ("bare", "lone.py", "whole")]


def test_a_changed_environment_is_put_back_whole(monkeypatch):
    monkeypatch.setenv("CHANGED", "old")
    monkeypatch.setenv("REMOVED", "old")
    before = dict(os.environ)
    with pytest.raises(ZeroDivisionError), changed_environment({"CHANGED": "new", "ADDED": "new"}):
        assert os.environ["CHANGED"] == os.environ["ADDED"] == "new"
        os.environ["BY_A_LIBRARY"] = os.environ.pop("REMOVED")
        raise ZeroDivisionError
    assert dict(os.environ) == before
