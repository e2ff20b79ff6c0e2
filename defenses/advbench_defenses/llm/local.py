"""A causal language model run through transformers."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from itertools import takewhile
from typing import Any

import torch
import transformers
from torch import Tensor

from advbench.plugin import InputError, find_model, load_pretrained
from advbench_defenses.llm.prompts import Chat

_TOKENS_PER_BATCH = 8192
_ROOM_FOR_A_TEXT = 64


class LocalModel:
    """A chat model that runs in this process."""

    def __init__(self, name: str, device: str) -> None:
        self._source, self._device = find_model(name), device
        self._tokenizer = load_pretrained("AutoTokenizer", self._source)
        if not self._tokenizer.chat_template:
            raise InputError(f"'{name}' has no chat template. Use an instruction-tuned model: --set llm=NAME.")
        # For each system prompt, the last tokens read and their keys and values: the exemplars are read only once.
        self._memories: dict[str, tuple[list[int], Any]] = {}

    @cached_property
    def _model(self) -> Any:
        """Loaded by the first question, so that a process which only checks a run does not hold the weights."""
        return load_pretrained("AutoModelForCausalLM", self._source, self._device)

    def label_scores(self, chats: Sequence[Chat], labels: Sequence[str]) -> list[list[float] | None]:
        """Return the log-probability of each label as the start of each reply, so that there is nothing to parse."""
        spellings = [self._tokenizer.encode(label, add_special_tokens=False) for label in labels]
        return [self._log_probabilities(chat, spellings) for chat in chats]

    def replies(self, chats: Sequence[Chat], max_tokens: Sequence[int]) -> list[str]:
        """Return greedy continuations, each of at most its `max_tokens`, of chats that have one system prompt."""
        prompts = [self._prompt(chat, limit) for chat, limit in zip(chats, max_tokens, strict=True)]
        waiting = sorted(range(len(chats)), key=lambda index: -len(prompts[index]))
        replies = [""] * len(chats)
        while waiting:
            size = max(1, _TOKENS_PER_BATCH // len(prompts[waiting[0]]))
            batch, waiting = waiting[:size], waiting[size:]
            rows = self._generate(chats[batch[0]], [prompts[i] for i in batch], [max_tokens[i] for i in batch])
            for index, row in zip(batch, rows, strict=True):
                replies[index] = self._tokenizer.decode(row, skip_special_tokens=True)
        return replies

    def check_fits(self, chat: Chat) -> None:
        """Refuse a prompt whose examples leave no room for a text."""
        try:
            self._prompt(chat, _ROOM_FOR_A_TEXT)
        except ValueError as error:
            raise InputError(f"{error}.") from None

    def _prompt(self, chat: Chat, reply_tokens: int = 0) -> list[int]:
        messages = [{"role": role, "content": content} for role, content in chat]
        ids = list(self._tokenizer.apply_chat_template(messages, add_generation_prompt=True))
        limit = self._source.config.get("max_position_embeddings") or self._source.config.get("n_positions")
        if limit and len(ids) + reply_tokens > limit:
            raise ValueError(
                f"The prompt needs {len(ids) + reply_tokens} tokens and {self._source.name} reads {limit}. "
                "Use fewer examples in it: --set shots=N"
            )
        return ids

    @torch.inference_mode()
    def _generate(self, chat: Chat, prompts: Sequence[list[int]], max_tokens: Sequence[int]) -> list[list[int]]:
        """What the prompts begin with is read once. Padding lies between that and each one's own end."""
        shared = min(_shared_length(prompts[0], prompt[:-1]) for prompt in prompts)
        self._next_logits(chat, prompts[0][:shared], 1)
        memory = deepcopy(self._memories[chat[0][1]][1])
        memory.batch_repeat_interleave(len(prompts))
        width = max(map(len, prompts))
        padded = [[*prompt[:shared], *[-1] * (width - len(prompt)), *prompt[shared:]] for prompt in prompts]
        ids = torch.tensor(padded, device=self._model.device)
        declared = self._model.generation_config.eos_token_id
        ends = {self._tokenizer.eos_token_id, *(declared if isinstance(declared, list) else [declared])} - {None}
        greedy = transformers.GenerationConfig(max_new_tokens=max(max_tokens), eos_token_id=list(ends), pad_token_id=0)
        rows = self._model.generate(
            ids.clamp(min=0),
            attention_mask=(ids >= 0).long(),
            past_key_values=memory,
            generation_config=greedy,
            use_model_defaults=False,
        )[:, width:].tolist()
        return [list(takewhile(lambda t: t not in ends, row[:n])) for row, n in zip(rows, max_tokens, strict=True)]

    def _log_probabilities(self, chat: Chat, spellings: Sequence[list[int]]) -> list[float]:
        """Labels that differ only in their last token share a pass."""
        prompt = self._prompt(chat)
        after = {
            stem: self._next_logits(chat, [*prompt, *stem], len(stem) + 1).float().log_softmax(1)
            for stem in dict.fromkeys(tuple(spelling[:-1]) for spelling in spellings)
        }
        return [float(after[tuple(spelling[:-1])][range(len(spelling)), spelling].sum()) for spelling in spellings]

    @torch.inference_mode()
    def _next_logits(self, chat: Chat, ids: list[int], count: int) -> Tensor:
        """Logits at the last `count` tokens."""
        known, memory = self._memories.pop(chat[0][1], ([], transformers.DynamicCache()))
        shared = min(_shared_length(known, ids), len(ids) - count)
        memory.crop(shared)
        fresh = torch.tensor([ids[shared:]], device=self._model.device)
        logits: Tensor = self._model(fresh, past_key_values=memory, logits_to_keep=count).logits[0, -count:]
        self._memories[chat[0][1]] = ids, memory
        return logits


def _shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = zip(first, second, strict=False)
    return next((at for at, (one, other) in enumerate(pairs) if one != other), min(len(first), len(second)))
