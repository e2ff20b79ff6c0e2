import threading
import time

import numpy as np
import pytest

import advbench
from advbench_defenses.llm import prompts
from advbench_defenses.llm.defense import LLM, MaskingLLM
from advbench_defenses.llm.endpoint import Endpoint
from mock_service import HANG, Status, serving
from support import cell_of, changed, sentiment

KEY = "not-a-real-key-123"
STATISTICS = {"labels": ["negative", "positive"], "exemplars": [(["the film is good"], 1)]}


def completion(content, finish_reason="stop"):
    return {"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}]}


def unsupported(parameter, code, message):
    error = {"message": message, "type": "invalid_request_error", "param": parameter, "code": code}
    return Status(400, {"error": error})


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with serving(lambda request: completion(service.reply(request["messages"][-1]["content"])), "/v1") as service:
        service.reply = lambda question: "positive"
        yield service


def ask(server, *questions, per_minute=1e6, timeout=30, retries=3):
    endpoint = Endpoint(
        server.url, "m", "OPENAI_API_KEY", timeout=timeout, retries=retries, requests_per_minute=per_minute
    )
    return endpoint.replies([(("user", question),) for question in questions], [5] * len(questions))


def test_failures_are_retried_and_a_new_model_under_the_old_name_is_asked(server):
    server.upcoming = [HANG, 429]
    assert ask(server, "a", timeout=1) == ["positive"]
    assert [headers["Authorization"] for headers in server.headers] == [f"Bearer {KEY}"] * 3
    server.reply = lambda question: "negative"
    assert ask(server, "a") == ["negative"]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (Status(401, f"Incorrect API key provided: {KEY[:12]}***"), "HTTP 401. Check the token in OPENAI_API_KEY"),
        (Status(400, {"error": {"message": f"Too long for max_tokens, {KEY}"}}), "HTTP 400.*Too long"),
    ],
)
def test_a_refusal_is_not_retried_and_shows_its_cause_but_no_key(server, status, message):
    server.upcoming = [status]
    with pytest.raises(advbench.InputError, match=message) as error:
        ask(server, "a")
    assert len(server.requests) == 1 and KEY[:12] not in str(error.value)


def test_an_endpoint_that_never_answers_is_bad_input(server):
    server.upcoming = [HANG]
    with pytest.raises(advbench.InputError, match="no reply"):
        ask(server, "a", timeout=0.1, retries=0)


def test_the_rate_limit_spaces_requests(server):
    arrivals = []
    server.reply = lambda question: arrivals.append(time.monotonic()) or "positive"
    started = time.monotonic()
    ask(server, *"abcd", per_minute=600)
    assert max(arrivals) - started >= 0.29


def test_a_reasoning_model_is_asked_in_its_own_way(server):
    def answer(request):
        if "max_tokens" in request:
            message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            raise unsupported("max_tokens", "unsupported_parameter", message)
        if request.get("temperature", 1) != 1:
            raise unsupported("temperature", "unsupported_value", "Unsupported value: 'temperature' cannot be 0.")
        return completion("positive") if request["max_completion_tokens"] > 500 else completion("", "length")

    server.answer = answer
    assert ask(server, *"abcdefgh") == ["positive"] * 8
    # Each of the four threads may meet both refusals, but no later question does.
    assert sum("temperature" in request for request in server.requests) <= 2 * 4


@pytest.mark.parametrize("cut_off", [None, "", "<think>Is it positive or", "Positive words are here, but"])
def test_a_reply_that_is_cut_off_gets_more_room_and_is_never_the_answer(server, cut_off):
    server.answer = lambda request: completion(cut_off, "length")
    assert ask(server, "a") == [""]
    assert [request["max_tokens"] for request in server.requests] == [5, 4101]
    for whole in ("<think>Not positive.</think>\nnegative", "Positive words are here, but no.</think>\n\nnegative"):
        server.answer = lambda request, whole=whole: (
            completion(whole) if request["max_tokens"] > 5 else completion(cut_off, "length")
        )
        assert ask(server, "a") == ["negative"]


def keeping_the_newest_turns(context):
    """As Ollama does, with a word for a token. The system's turn and the last one always stay."""

    def answer(request):
        system, *turns = (len(message["content"].split()) for message in request["messages"])
        while len(turns) > 1 and system + sum(turns) > context:
            turns.pop(0)
        return completion("positive") | {"usage": {"prompt_tokens": system + sum(turns)}}

    return answer


def test_examples_that_the_server_drops_are_noticed(server):
    server.answer = keeping_the_newest_turns(100)
    statistics, rng = STATISTICS | {"exemplars": STATISTICS["exemplars"] * 3}, np.random.default_rng(0)
    predictor = LLM(endpoint=server.url, requests_per_minute=1e6).predictor(statistics, "cpu")
    for text in ("a very good film", "a good film", "good"):
        assert predictor.logits([(text,)], rng).argmax() == 1
    assert len(server.requests) == 3 + 1
    with pytest.raises(advbench.InputError, match=r"dropped its start.*shots=N"):
        predictor.logits([("good " * 45,)], rng)
    server.answer = lambda request: completion("positive") | {"usage": {"prompt_tokens": 1}}
    assert predictor.logits([("good " * 45,)], rng).argmax() == 1


def test_detection_requests_go_together(server):
    together = threading.Barrier(4, timeout=30)

    def reply(question):
        together.wait()
        return "film" if "Copy out" in question else "positive"

    server.reply = reply
    predictor = MaskingLLM(endpoint=server.url, requests_per_minute=1e6, retries=0).predictor(STATISTICS, "cpu")
    texts = [(f"the film is {word}",) for word in ("good", "bad", "dull", "fine")]
    assert predictor.logits(texts, np.random.default_rng(0)).argmax(axis=1).tolist() == [1] * 4


@pytest.mark.parametrize(
    ("reply", "index"),
    [("**Entailment**.", 0), ("not entailment", 1), ("I think so", None), ("entailment or not_entailment", None)],
)
def test_a_reply_is_read_and_never_guessed(reply, index):
    assert prompts.parse_label(reply, ["entailment", "not_entailment"]) == index


@pytest.mark.slow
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
        for m in (request["messages"] for request in server.requests)
    )


@pytest.mark.slow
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


@pytest.fixture(scope="module")
def tiny_llama(tiny, tmp_path_factory):
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("llama")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.folder, eos_token="[SEP]")
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }} {% endfor %}"
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer), max_position_embeddings=256, initializer_range=0.5, eos_token_id=None, **sizes
    )
    torch.manual_seed(0)
    network = transformers.LlamaForCausalLM(config)
    network.generation_config.update(do_sample=True, repetition_penalty=5.0)
    network.save_pretrained(folder)
    return str(folder)


def test_a_local_model_generates_in_batches_what_it_would_alone(tiny_llama):
    import torch

    from advbench_defenses.llm.local import LocalModel

    model = LocalModel(tiny_llama, "cpu")
    texts, limits = ["good", "the film is very dull and the plot is bad", "a bad film", "good"], [8, 3, 6, 2]
    chats = [(("system", "the story is"), ("user", text)) for text in texts]
    expected = []
    for chat, limit in zip(chats, limits, strict=True):
        prompt, reply = model._prompt(chat), []
        while len(reply) < limit and model._tokenizer.eos_token_id not in reply:
            reply.append(int(model._model(torch.tensor([prompt + reply])).logits[0, -1].argmax()))
        expected.append(model._tokenizer.decode(reply, skip_special_tokens=True))
    passes = []
    model._model.register_forward_hook(lambda *_: passes.append(1))
    assert model.replies(chats, limits) == expected and len(set(expected)) == 4
    assert len(passes) <= 1 + max(limits)


def test_too_many_shots_are_refused_before_the_weights_load(tiny_llama):
    defense = MaskingLLM(llm=tiny_llama)
    with pytest.raises(advbench.InputError, match=r"reads 256.*shots=N"):
        defense.predictor(STATISTICS | {"exemplars": STATISTICS["exemplars"] * 32}, "cpu")
    assert "_model" not in vars(defense.predictor(STATISTICS, "cpu")._backend)
