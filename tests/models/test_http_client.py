"""How an endpoint is asked: retries, pace, the count of texts, and secrets."""

import json
import logging
import time
from email.utils import formatdate

import cloudpickle
import numpy as np
import pytest

from advbench import InputError
from advbench.models.black_box.model import CallsSpent
from black_boxes import FILTER, PROBES, SPAM, TEXTS, find, load, logits, probabilities
from mock_service import HANG, Status, serving

TOKEN = "not-a-real-token-123"


@pytest.fixture
def pauses(monkeypatch):
    """Sleeping moves the clock at once."""
    slept, monotonic = [], time.monotonic
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + sum(slept))
    return slept


def test_an_endpoint_is_retried_and_every_text_is_counted(pauses):
    with serving(FILTER, fail_every=2) as service:
        model = find(service.url, texts_per_request=2)
        predictor = model.load(PROBES)
        assert probabilities(predictor, TEXTS * 3)[:, 1] == pytest.approx(SPAM * 3)
    assert model.is_remote and predictor.label_names == ["ham", "spam"]
    assert [len(request["inputs"]) for request in service.requests] == [2, 1, 1, 2, 2, 2, 2, 2, 2]
    assert predictor.counters() == {"texts_sent": 16} and model.sent == service.texts == 16


def test_max_calls_holds_for_batches_and_for_retries(pauses):
    with serving(FILTER) as service:
        predictor = load(service.url, max_calls=8, texts_per_request=2)
        with pytest.raises(CallsSpent):
            logits(predictor, TEXTS * 3)
        assert service.texts == 3
        service.upcoming = [503] * 5
        with pytest.raises(CallsSpent):
            logits(predictor)
    assert service.texts == 7 and not issubclass(CallsSpent, Exception)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(pauses, monkeypatch, as_date):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    asked = Status(429, headers={"Retry-After": formatdate(1e9 + 90, usegmt=True) if as_date else "90"})
    arrivals = []
    with serving(lambda request: arrivals.append(time.monotonic()) or FILTER(request), upcoming=[asked]) as service:
        started = time.monotonic()
        load(service.url)
    assert arrivals[0] >= started + 90


def test_a_pause_of_hours_ends_the_asking(pauses):
    with serving(FILTER) as service:
        predictor = load(service.url)
        service.upcoming = [Status(429, headers={"Retry-After": "7200"})]
        for _ in range(2):
            with pytest.raises(InputError, match="pause of 7200 s"):
                logits(predictor)
    assert len(service.requests) == 2 and not pauses


@pytest.mark.parametrize(
    ("failure", "error", "requests"), [(503, InputError, 3), (403, InputError, 2), (HANG, TimeoutError, 3)]
)
def test_a_service_that_is_down_is_soon_left_alone(pauses, failure, error, requests):
    with serving(FILTER) as service:
        predictor = load(service.url, retries=1, timeout=1 if failure == HANG else 30)
        service.upcoming = [failure] * 100
        for _ in range(20):
            with pytest.raises(error):
                logits(predictor)
    assert len(service.requests) == 1 + requests


def test_a_text_that_the_service_rejects_costs_only_its_own_example():
    from advbench_attacks.engine import Job, run_jobs

    def answer(request):
        if "poison" in request["inputs"]:
            raise Status(400, {"error": "Too long"})
        return FILTER(request)

    with serving(answer) as service:
        predictor = load(service.url, texts_per_request=2)
        texts = ["a", "b", "c", "d", "poison", "win"]
        jobs = [Job(lambda text=text: logits(predictor, [(text,)]).argmax(), 0) for text in texts]
        finished = list(run_jobs(jobs, 8, 600))
    assert [done.result for done in finished] == [0, 0, 0, 0, None, 1] and "Too long" in str(finished[4].failure)
    assert sum("c" in request["inputs"] for request in service.requests) == 1


def test_secrets_go_to_the_endpoint_alone(monkeypatch, caplog):
    monkeypatch.setenv("ADVBENCH_TOKEN", TOKEN)
    caplog.set_level(logging.DEBUG)
    with serving(FILTER) as elsewhere, serving(FILTER) as service:
        service.upcoming = [Status(307, headers={"Location": elsewhere.url}), Status(400, f"{TOKEN} or key=hush-hush?")]
        model = find(f"{service.url}?key=hush-hush")
        shown = [model.name, find(service.url.replace("//", "//me:hush-hush@")).name]
        for message in ("give the final URL", r"HTTP 400: \"\*\*\* or"):
            with pytest.raises(InputError, match=message) as error:
                find(f"{service.url}?key=hush-hush").load(PROBES)
            shown.append(str(error.value))
        model.load(PROBES)
        load(service.url, token_header="X-Key")
    assert not elsewhere.requests and TOKEN.encode() not in cloudpickle.dumps(model)
    assert (service.headers[0]["Authorization"], service.headers[-1]["X-Key"]) == (f"Bearer {TOKEN}", TOKEN)
    assert not any(secret in json.dumps(shown) + caplog.text for secret in (TOKEN, "hush"))


def test_a_service_that_starts_from_zero_is_waited_for(pauses):
    def answer(request):
        if time.monotonic() < ready:
            raise Status(503, headers={})
        return FILTER(request)

    with serving(answer) as service:
        ready = time.monotonic() + 240
        predictor = load(service.url)
        ready = time.monotonic() + 240
        assert probabilities(predictor)[:, 1] == pytest.approx(SPAM)
        ready, waited = time.monotonic() + 3600, sum(pauses)
        for _ in range(3):
            with pytest.raises(InputError, match="HTTP 503"):
                logits(predictor)
    assert sum(pauses) - waited < 400


def test_a_text_that_crashes_a_healthy_service_is_not_waited_for(pauses):
    with serving(
        lambda request: Status(502, headers={}) if "hello" in request["inputs"] else FILTER(request)
    ) as service:
        predictor = load(service.url)
        with pytest.raises(InputError, match="HTTP 502"):
            logits(predictor)
        assert logits(predictor, TEXTS[1:]).argmax() == 1 and sum(pauses) < 10


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "1"}])
def test_the_rate_falls_to_what_the_service_allows(pauses, headers):
    answered = [-np.inf]

    def answer(request):
        if time.monotonic() < answered[-1] + 1:
            raise Status(429, headers=headers)
        answered.append(time.monotonic())
        return FILTER(request)

    with serving(answer) as service:
        logits(load(service.url, texts_per_request=1, requests_per_minute=600), TEXTS * 50)
    assert len(service.requests) < 125 and sum(pauses) < 150


def test_refusals_that_come_at_any_rate_do_not_slow_the_rest(pauses):
    with serving(FILTER, fail_every=2) as service:
        logits(load(service.url, texts_per_request=1), TEXTS * 25)
    assert max(pauses) == 0.25
