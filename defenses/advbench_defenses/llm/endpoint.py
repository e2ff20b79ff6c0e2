"""A client for any OpenAI-compatible chat endpoint."""

import logging
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from advbench.plugin import HttpClient, InputError
from advbench_defenses.llm.prompts import Chat, parse_label

_CONCURRENT_REQUESTS = 4
_ONE_HOT_MARGIN = 10.0
_LABEL_TOKENS = 16
_REASONING_TOKENS = 4096
# Open models reason before they reply. Some chat templates hold the opening tag, so that the reply lacks it.
_REASONING = re.compile(r"\A.*</think>|\A\s*<think>.*", re.DOTALL)
_UNSUPPORTED = re.compile(r"unsupported|not support", re.IGNORECASE)


@dataclass(frozen=True)
class _Completion:
    reply: str
    is_cut_off: bool
    prompt_tokens: int
    """0 if the server does not say."""


class Endpoint:
    """A chat model behind a URL, with `limits` as `HttpClient` takes them.

    No reply is stored, since the model behind a URL and a name may change. The key is neither stored nor shown.
    """

    def __init__(self, url: str, model: str, key_variable: str, **limits: Any) -> None:
        self._model = model
        self._url = url.rstrip("/") + "/chat/completions"
        self._client = HttpClient(self._url, token_variable=key_variable, **limits)
        # No name tells a reasoning model from another, so both are learnt from the first replies.
        self._rejected: set[str] = set()
        self._reasons = False
        self._has_answered = False
        self._bytes_read_whole = self._tokens_read_whole = 0

    def check_fits(self, chat: Chat) -> None:
        """Do nothing: an endpoint does not tell its limit. A prompt that is too long shows in the reply to it."""

    def label_scores(self, chats: Sequence[Chat], labels: Sequence[str]) -> list[list[float] | None]:
        """Return one-hot logits for the label that each reply names, or None where it names none."""
        parsed = [parse_label(reply, labels) for reply in self.replies(chats, [_LABEL_TOKENS] * len(chats))]
        return [None if at is None else [_ONE_HOT_MARGIN * (i == at) for i in range(len(labels))] for at in parsed]

    def replies(self, chats: Sequence[Chat], max_tokens: Sequence[int]) -> list[str]:
        """Return the reply to each chat, of at most its `max_tokens`. One that was cut off is empty."""
        with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as pool:
            return list(pool.map(self._reply, chats, max_tokens))

    def _reply(self, chat: Chat, max_tokens: int) -> str:
        """A reply that was cut off may be reasoning, which counts against the limit on tokens. It is no answer."""
        has_room = self._reasons
        completion = self._ask(chat, max_tokens + _REASONING_TOKENS * has_room)
        if completion.is_cut_off and not has_room:
            self._reasons = True
            return self._reply(chat, max_tokens)
        self._check_was_read_whole(chat, completion.prompt_tokens)
        return "" if completion.is_cut_off else completion.reply

    def _check_was_read_whole(self, chat: Chat, tokens: int) -> None:
        """Ollama silently drops the oldest turns of a long chat. Making such a turn longer then adds no tokens."""
        size = sum(len(content.encode(errors="replace")) for _, content in chat)
        if not tokens or (size <= self._bytes_read_whole and tokens <= self._tokens_read_whole):
            return
        oldest = next(index for index, (role, _) in enumerate(chat) if role == "user")
        longer = (*chat[:oldest], ("user", f"Here is one. {chat[oldest][1]}"), *chat[oldest + 1 :])
        # A server that gives one count for every prompt tells nothing.
        if self._prompt_tokens(longer) == tokens and self._prompt_tokens((("user", "Hello"),)) != tokens:
            raise InputError(
                f"{self._url} read only the last {tokens} tokens of a prompt, and dropped its start. Give the server "
                "a longer context, in Ollama with OLLAMA_CONTEXT_LENGTH, or use fewer examples: --set shots=N."
            )
        self._bytes_read_whole = max(self._bytes_read_whole, size)
        self._tokens_read_whole = max(self._tokens_read_whole, tokens)

    def _prompt_tokens(self, chat: Chat) -> int:
        return self._ask(chat, _LABEL_TOKENS + _REASONING_TOKENS * self._reasons).prompt_tokens

    def _ask(self, chat: Chat, max_tokens: int) -> _Completion:
        """An option that the endpoint rejects is left out from then on."""
        limit = "max_completion_tokens" if "max_tokens" in self._rejected else "max_tokens"
        options = {limit: max_tokens} | ({} if "temperature" in self._rejected else {"temperature": 0})
        messages = [{"role": role, "content": content} for role, content in chat]
        try:
            return self._complete({"model": self._model, "messages": messages, **options})
        except HttpClient.Failure as failure:
            rejected = {key for key in ("max_tokens", "temperature") if key in options and key in failure.body}
            if failure.status != 400 or not rejected or not _UNSUPPORTED.search(failure.body):
                raise
        if "temperature" in rejected - self._rejected:
            logging.getLogger("advbench").warning(
                "%s takes no temperature, so it samples. Its first reply to each text is kept.", self._model
            )
        self._rejected.update(rejected)
        return self._ask(chat, max_tokens)

    def _complete(self, request: dict[str, object]) -> _Completion:
        try:
            completion = self._client.post(request)
        except TimeoutError as error:
            if self._has_answered:
                raise
            raise InputError(str(error)) from None
        self._has_answered = True
        try:
            choice = completion["choices"][0]
            reply = _REASONING.sub("", str(choice["message"].get("content") or "")).strip()
            prompt_tokens = (completion.get("usage") or {}).get("prompt_tokens") or 0
            return _Completion(reply, choice.get("finish_reason") == "length", prompt_tokens)
        except (LookupError, TypeError, AttributeError):
            raise InputError(f"{self._url} gave no chat completion. Give the base URL, as in .../v1.") from None
