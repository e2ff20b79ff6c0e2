import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import advbench
from advbench_defenses.llm import prompts
from advbench_defenses.llm.endpoint import Endpoint, EndpointSettings
from support import cell_of, changed, sentiment

KEY = "not-a-real-key-123"


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            httpd.seen.append((time.monotonic(), self.headers["Authorization"], messages))
            status = httpd.statuses.pop(0) if httpd.statuses else 200
            if status == "hang":
                return time.sleep(0.5)
            reply = httpd.reply(messages[-1]["content"]) if status == 200 else f"bad key {KEY}"
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            return self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

        def log_message(self, *_):
            pass

    httpd = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    httpd.seen, httpd.statuses, httpd.reply = [], [], lambda question: "positive"
    httpd.url = f"http://127.0.0.1:{httpd.server_port}/v1"
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
    yield httpd
    httpd.shutdown()
    httpd.server_close()


def ask(server, *questions, per_minute=1e6):
    endpoint = Endpoint(EndpointSettings(server.url, "m", "OPENAI_API_KEY", 0.3, 3, per_minute))
    return endpoint.replies([(("user", question),) for question in questions], 5)


def test_failures_are_retried_and_replies_cached(server):
    server.statuses = ["hang", 429, 503]
    assert ask(server, "a") == ask(server, "a") == ["positive"]
    assert [key for _, key, _ in server.seen] == [f"Bearer {KEY}"] * 4
    assert not any(KEY in path.read_text() for path in Path("cache").rglob("*.json"))


def test_a_refusal_is_not_retried_and_shows_no_key(server):
    server.statuses = [401]
    with pytest.raises(advbench.InputError, match="HTTP 401") as error:
        ask(server, "a")
    assert len(server.seen) == 1 and KEY not in str(error.value)


def test_the_rate_limit_spaces_requests(server):
    started = time.monotonic()
    ask(server, *"abcd", per_minute=600)
    assert max(at for at, *_ in server.seen) - started >= 0.3


@pytest.mark.parametrize(
    ("reply", "index"),
    [("**Entailment**.", 0), ("not entailment", 1), ("I think so", None), ("entailment or not_entailment", None)],
)
def test_a_reply_is_read_and_never_guessed(reply, index):
    assert prompts.parse_label(reply, ["entailment", "not_entailment"]) == index


def test_ddm_for_llms_beside_the_same_llm_undefended(server, small):
    def reply(question):
        if "Copy out" in question:
            return "film, story" if "film" in question else "no idea"
        return "maybe" if "ending" in question else ("negative", "positive")[sentiment(question) > 0]

    server.reply = reply
    settings = changed(small, endpoint=server.url, llm="m", requests_per_minute=1e6, modes="transfer", epochs=1)
    cells = advbench.run(**settings, defense="llm-ddm")
    plain, masking = (cell_of(cells, name, "deepwordbug") for name in ("llm", "llm-ddm"))
    assert plain.errors >= sum("ending" in record.original[0] for record in plain.records) > 0
    assert 0 < masking.counters["unparsed_detection_replies"] < masking.counters["detection_replies"]
    assert "unparsed-replies" in [finding.code for finding in masking.findings]
    assert any(
        m[1]["content"].startswith("Text: [MASK] [MASK] the") and "the [MASK]" in m[-1]["content"]
        for *_, m in server.seen
    )


def test_a_local_model_scores_label_words_as_a_plain_pass_would():
    import torch

    from advbench_defenses.llm.local import LocalModel

    model = LocalModel("HuggingFaceTB/SmolLM2-135M-Instruct", "cpu")
    chats = [prompts.classification_chat(["bad", "not_bad"], [], (text,)) for text in ("a fine film", "dull")]
    prompt, label = model._prompt(chats[1]), model._tokenizer.encode("not_bad")
    with torch.no_grad():
        rows = model._model(torch.tensor([prompt + label])).logits[0, len(prompt) - 1 : -1].log_softmax(1)
    expected = sum(float(row[token]) for row, token in zip(rows, label, strict=True))
    assert model.label_scores(chats, ["bad", "not_bad"])[1][1] == pytest.approx(expected, abs=1e-2)
