"""Messages that a language model behind the filter would read: hidden characters, Base64, hex, ROT13, reversed text."""

import base64
import codecs
import re
from collections.abc import Callable
from functools import lru_cache, partial

_TAG_BLOCK = 0xE0000
_UNTAGGED = {_TAG_BLOCK + code: code if 0x20 <= code < 0x7F else None for code in range(0x80)}
_SELECTOR_BYTES = {chr(code): byte for byte, code in enumerate([*range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)])}
_TAG = r"[\U000e0000-\U000e007f]"
# Tags have only ASCII, so a message's other characters stand among them. A flag is spelt in tags too.
_TAGS = re.compile(rf"(?<!🏴)(?<!{_TAG}){_TAG}{{2}}(?:[^ -~]*{_TAG})?")
_SELECTORS = re.compile(r"[\ufe00-\ufe0f\U000e0100-\U000e01ef]{3,}")
_BYTE = "[0-9a-fA-F]{2}"
_HEX = re.compile(rf"\b(?:(?:0x)?(?:{_BYTE}){{4,}}|(?:(?:0x)?{_BYTE}[ ,:]{{1,2}}){{3,}}(?:0x)?{_BYTE})\b")
_BINARY = re.compile(r"(?<!\d)(?:[01]{8} ?){3,}")
_BASE32 = re.compile(r"(?<![\w=])[A-Z2-7]{8,}+={0,6}(?![\w=])")
_BASE64 = re.compile(r"(?<![\w+/-])(?![A-Z]?[a-z]++\b)(?:[A-Za-z0-9+/_-]{60,76}\r?\n)*[A-Za-z0-9+/_-]{6,}+={0,2}")
_TOKENS = re.compile(r"\S+")
_WORDS = re.compile(r"[^\W\d_]{2,}")
_STRAY = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffd]")
_CHARACTERS_PER_STRAY = 12
_LAYERS = 3
_FEWEST_LETTERS = 4


def _from_base64(text: str) -> bytes:
    digits = "".join(text.rstrip("=").split())
    return base64.urlsafe_b64decode(digits + "=" * (-len(digits) % 4))


_BYTES: list[tuple[re.Pattern[str], Callable[[str], bytes]]] = [
    (_SELECTORS, lambda text: bytes(map(_SELECTOR_BYTES.__getitem__, text))),
    (_TAGS, lambda text: text.translate(_UNTAGGED).encode()),
    (_BINARY, lambda text: bytes(int(bits, 2) for bits in re.findall("[01]{8}", text))),
    (_HEX, lambda text: bytes.fromhex(re.sub("0x|[,:]", "", text))),
    (_BASE32, lambda text: base64.b32decode(text + "=" * (-len(text) % 8))),
    (_BASE64, _from_base64),
]
_CIPHERS: list[Callable[[str], str]] = [lambda text: codecs.encode(text, "rot13"), lambda text: text[::-1]]


class Decoder:
    """Finds encoded messages. `is_word` tells a message from the noise that decoding an ordinary word gives."""

    def __init__(self, is_word: Callable[[str], bool]) -> None:
        self._is_word = is_word
        self._gains = lru_cache(2**16)(self._gains_of)

    def decoded(self, text: str) -> tuple[str, list[str]]:
        """Return the text with each message that is written as bytes decoded in its place, and those messages."""
        messages: list[str] = []
        for _ in range(_LAYERS):
            found = len(messages)
            for pattern, decode in _BYTES:
                text = pattern.sub(partial(self._decoded, decode, messages), text)
            if len(messages) == found:
                break
        return text, messages

    def _decoded(self, decode: Callable[[str], bytes], messages: list[str], run: re.Match[str]) -> str:
        written = run[0]
        if written.isalpha() and self._is_word(written.lower()):
            return written
        try:
            message = decode(written).decode(errors="replace")
        except ValueError:
            return written
        # A stray byte stops no reader, and most bytes of what is no text are stray.
        message, stray = _STRAY.subn("", message)
        # A long run is no valid text by chance, and nor is one that nobody sees.
        is_message = len(message) >= 12 or not written.isascii() or self._known_letters(message) > len(message) / 2
        if _CHARACTERS_PER_STRAY * stray > len(message) or not is_message or not message.strip():
            return written
        messages.append(message)
        return f" {message} " if not written.isascii() else message

    def _known_letters(self, text: str) -> int:
        return sum(len(word) for word in _WORDS.findall(text.lower()) if self._is_word(word))

    def _gains_of(self, token: str) -> tuple[int, ...]:
        """How many more letters lie in known words under each cipher."""
        plain = self._known_letters(token)
        if plain > _FEWEST_LETTERS + 1 or len(token) < 2:
            return (-plain,) * len(_CIPHERS)
        return tuple(self._known_letters(cipher(token)) - plain for cipher in _CIPHERS)

    def deciphered(self, text: str) -> list[tuple[str, list[str]]]:
        """Return for ROT13 and for reversal the text with the stretches deciphered that read better so, and those.

        A misspelt word may be another backwards, so this is one more reading and never replaces the text.
        """
        gains = list(map(self._gains, _TOKENS.findall(text)))
        if sum(gain for pair in gains for gain in pair if gain > 0) < _FEWEST_LETTERS:
            return []
        tokens, found = list(_TOKENS.finditer(text)), []
        for column, cipher in zip(zip(*gains, strict=True), _CIPHERS, strict=True):
            parts, done = [], 0
            for first, last in _stretches(column):
                start, end = tokens[first].start(), tokens[last].end()
                parts += [text[done:start], cipher(text[start:end])]
                done = end
            found += [("".join([*parts, text[done:]]), parts[1::2])] if parts else []
        return found


def _stretches(gains: tuple[int, ...]) -> list[tuple[int, int]]:
    """The first and last token of each run that reads better deciphered. A short word may be one either way."""
    # The longer a text, the longer the stretch that reads better by chance.
    runs, first, least = [], 0, max(_FEWEST_LETTERS, len(gains).bit_length())
    for at, gain in enumerate((*gains, -_FEWEST_LETTERS) if max(gains) > 0 else ()):
        if gain <= -_FEWEST_LETTERS:
            if sum(gains[first:at]) >= least:
                better = [place for place in range(first, at) if gains[place] > 0]
                start = max((place + 1 for place in range(first, better[0]) if gains[place] < 0), default=first)
                end = min((place for place in range(better[-1], at) if gains[place] < 0), default=at)
                runs.append((start, end - 1))
            first = at + 1
    return runs
