"""A classifier behind a URL."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from advbench.core.errors import InputError
from advbench.core.identity import digest
from advbench.core.types import Texts
from advbench.messages.escaping import printable
from advbench.models.black_box.http import CONTENT_STATUSES, HttpClient, public_url
from advbench.models.black_box.model import BlackBox, Scorer
from advbench.models.black_box.reading import Declared
from advbench.models.black_box.settings import DEFAULT_TOKEN_VARIABLE
from advbench.models.black_box.shapes import Shape, Template, shape_at
from advbench.models.model import Access, Model
from advbench_runtime.replies import Answer, as_answers, numeric_fields

_SHOWN_FIELDS = 20
_BATCH_SIZE = re.compile("batch.size", re.IGNORECASE)


class EndpointModel(BlackBox):
    """A model that is asked over HTTP."""

    is_remote = True

    def __init__(self, url: str, access: Access) -> None:
        name, settings = public_url(url), access.service
        # Enough to tell ?model=a from ?model=b, and too little to give a key away.
        super().__init__(f"{name}?{digest(query)[:4]}" if (query := urlsplit(url).query) else name, "", access)
        if settings.token_variable != DEFAULT_TOKEN_VARIABLE and not os.environ.get(settings.token_variable):
            # Its value is not shown: it may be the token itself.
            raise InputError("The environment variable that token_variable names is empty. Put the token in it.")
        self._url = url
        self._shape: Shape | None = None
        """Known once a batch has been answered in it."""
        self._last_reply: Any = None

    @classmethod
    def find(cls, thing: object, access: Access) -> Model | None:
        is_url = isinstance(thing, str) and thing.lower().startswith(("http://", "https://"))
        return cls(str(thing), access) if is_url else None

    def _open(self, probes: Sequence[Texts]) -> Scorer:
        options = {"token_variable", "token_header", "timeout", "retries", "requests_per_minute"}
        connect: Callable[[str], HttpClient] = partial(HttpClient, **self.settings.model_dump(include=options))
        template = self.settings.request_template
        likeliest = Template(template) if template else shape_at(self._url, connect)
        if likeliest.takes_one_text:
            self.texts_per_request = 1
        declared = Declared() if self.settings.scores_path else likeliest.declared
        return Scorer(partial(self._ask_in_any_shape, connect(self._url), likeliest), declared)

    def ask(self, texts: Sequence[Texts]) -> list[Answer]:
        try:
            return super().ask(texts)
        except HttpClient.Failure as failure:
            if failure.status not in CONTENT_STATUSES:
                raise
            if len(texts) == 1 or not _is_too_large(failure):
                raise InputError(f"{failure} request_template and texts_per_request set what is sent.") from None
        half = (len(texts) + 1) // 2
        answers = self.ask(texts[:half]) + self.ask(texts[half:])
        # Both halves were answered, so the fault lay in the size of the request, and in no one text.
        self.texts_per_request = min(self.texts_per_request, half)
        return answers

    def _ask_in_any_shape(self, client: HttpClient, likeliest: Shape, texts: Sequence[Texts]) -> list[Answer]:
        try:
            return self._ask_in(client, self._shape or likeliest, texts)
        except (HttpClient.Failure, ValueError) as error:
            other = None if self._shape else likeliest.instead(error, texts)
            if other is None:
                raise
            try:
                return self._ask_in(client, other, texts)
            except (HttpClient.Failure, ValueError) as second:
                # The first failure says more of an endpoint that has neither shape.
                raise (second if _is_too_large(second) else error) from None

    def _ask_in(self, client: HttpClient, shape: Shape, texts: Sequence[Texts]) -> list[Answer]:
        import jmespath

        path = self.settings.scores_path
        reply = shape.decoded(client.post(shape.request(texts), partial(self._spend, len(texts))))
        self._last_reply = reply
        scores = jmespath.search(path, reply) if path else shape.scores(reply)
        if path and scores is None:
            keys = f", whose keys are {list(reply)[:8]}" if isinstance(reply, dict) else ""
            raise ValueError(f"scores_path finds nothing in its reply{keys}")
        answers = as_answers(scores, len(texts))
        # Several shapes agree on one text alone.
        if len(texts) + len(texts[0]) > 2:
            self._shape = shape
        return answers

    def _mend(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return "Fewer texts_per_request may help."
        fields, was_read = numeric_fields(self._last_reply), isinstance(error, InputError)
        if len(fields) > (1 if was_read else 0):
            listed = printable(", ".join(fields[:_SHOWN_FIELDS]))
            return f"Its reply has numbers at: {listed}. Say which to read, with --set scores_path=PATH."
        if was_read:
            return ""
        return "Say what it takes and gives, with --set request_template=JSON and --set scores_path=PATH."


def _is_too_large(error: Exception) -> bool:
    return isinstance(error, HttpClient.Failure) and (error.status == 413 or bool(_BATCH_SIZE.search(error.body)))
