"""The CUDA paths on a stand-in that refuses mixed tensors. It is no GPU; test_gpu.py needs one."""

import numpy as np
import pytest
import torch

import advbench
from advbench.models.generators import load_generator
from advbench.models.source import BERT, MINILM, supplied_models
from advbench_defenses.generat import GenerativeTraining
from stand_in_device import stand_in_device
from support import changed

PAPERS = ["ddm", "ddm-probabilistic", "ddm-ensemble", "mi4d", "generat"]


@pytest.fixture
def calls():
    with stand_in_device() as calls:
        yield calls


@pytest.fixture
def on_device(small, tiny, monkeypatch):
    for name in (BERT, MINILM):
        monkeypatch.setitem(supplied_models, name, lambda: tiny)
    monkeypatch.setattr("advbench.models.source.found_models", {})
    monkeypatch.setattr("advbench.pipeline.announce.training_rate", lambda *_: 1e12)
    return changed(small, device="cuda", epochs=1, train_size=16, validation_size=8, batch_size=8) | {"examples": 2}


@pytest.mark.parametrize(
    "mix",
    [
        lambda there, here: there + here,
        lambda there, here: (there * 2).sum(0, keepdim=True) * here,
        lambda there, here: torch.stack([there[0], here[0]]),
        lambda there, here: here[there.long()],
        lambda there, here: torch.nn.Linear(2, 2).to("cuda")(here),
        lambda there, here: torch.autograd.grad(there.requires_grad_().sum(), there)[0] + here,
        lambda there, here: there.normal_(generator=torch.Generator()),
        lambda there, here: there.numpy(),
        lambda there, here: np.asarray(there),
    ],
)
def test_the_stand_in_refuses_what_cuda_refuses(calls, mix):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        mix(torch.ones(2, device="cuda"), torch.ones(2))


def test_the_stand_in_allows_what_cuda_allows(calls):
    here = torch.tensor([3.0, 5.0])
    there = here.to("cuda")
    found = there[torch.tensor([1, 0])] * torch.tensor(2) + here.to(there)
    assert (found.device.type, here.device.type, found.cpu().numpy().tolist()) == ("cuda", "cpu", [13, 11])


@pytest.mark.slow
def test_the_papers_defenses_train_and_are_attacked(calls, on_device):
    cells = advbench.run(**on_device | {"attack": "all"}, defense=PAPERS)
    assert {cell.defense for cell in cells} == {"none", *PAPERS}
    assert not [record.error for cell in cells for record in cell.records if record.outcome.unknown]
    attacked = {(cell.defense, cell.attack) for cell in cells if any(record.queries for record in cell.records)}
    assert {(name, attack) for name in PAPERS for attack in ("textfooler", "bert-attack")} <= attacked
    assert calls["backward"] >= 2 * 4, "two steps each for none, DDM's family, MI4D and GenerAT"


@pytest.mark.slow
def test_a_mix_in_a_defense_is_caught(calls, on_device, monkeypatch):
    """GenerAT's generator is left on the CPU."""
    monkeypatch.setattr(GenerativeTraining, "prepare", lambda self, classifier, _: load_generator(classifier.source))
    with pytest.raises(RuntimeError, match="same device"):
        advbench.run(**on_device, defense="generat")
