"""Direction controls, which store letters in one order and display them in another."""

from dataclasses import dataclass, field

import regex

RIGHT_TO_LEFT = r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]"
_RIGHT_TO_LEFT_LETTER = regex.compile(rf"(?=\p{{L}}){RIGHT_TO_LEFT}")
_LRE, _RLE, _PDF, _LRO, _RLO = "\u202a\u202b\u202c\u202d\u202e"
_LRI, _RLI, _FSI, _PDI = "\u2066\u2067\u2068\u2069"
_CONTROLS = regex.compile(r"([\u202a-\u202e\u2066-\u2069\n])")
_GRAPHEME = regex.compile(r"\X")
_MIRRORED = str.maketrans("()[]{}<>", ")(][}{><")
_DEEPEST = 125
"""Unicode's own limit."""


@dataclass
class _Run:
    opener: str
    closer: str
    parts: list[str] = field(default_factory=list)
    has_right_to_left: bool = False

    def displayed(self, closer: str) -> str:
        stored = "".join(self.parts)
        # Hebrew and Arabic are stored in the order in which they are read, and need their controls.
        if self.has_right_to_left:
            return self.opener + (stored.translate(_MIRRORED) if self.opener == _RLO else stored) + closer
        return "".join(reversed(self.parts)) if self.opener in (_RLO, _RLE, _RLI) else stored


def in_display_order(text: str) -> str:
    """Return left-to-right `text` as a screen shows it. A control that is never closed lasts to its line's end."""
    runs = [_Run("", "")]

    def close(closer: str = "") -> None:
        inner = runs.pop()
        runs[-1].parts.append(inner.displayed(closer))
        runs[-1].has_right_to_left |= inner.has_right_to_left

    for part in filter(None, _CONTROLS.split(text)):
        # Each part is searched once, and not again for every run around it.
        runs[-1].has_right_to_left |= not part.isascii() and bool(_RIGHT_TO_LEFT_LETTER.search(part))
        if part in (_LRE, _RLE, _LRO, _RLO, _LRI, _RLI, _FSI):
            if len(runs) <= _DEEPEST:
                runs.append(_Run(part, _PDI if part in (_LRI, _RLI, _FSI) else _PDF))
        elif part in (_PDF, _PDI):
            while part == _PDI and runs[-1].closer == _PDF and any(run.closer == _PDI for run in runs):
                close()
            if runs[-1].closer == part:
                close(part)
        elif runs[-1].opener == _RLO and part != "\n":
            runs[-1].parts += _GRAPHEME.findall(part.translate(_MIRRORED))
        else:
            while part == "\n" and len(runs) > 1:
                close()
            runs[-1].parts.append(part)
    while len(runs) > 1:
        close()
    return "".join(runs[0].parts)
