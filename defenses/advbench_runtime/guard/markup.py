"""What a browser, a mail client or a chat shows of a text."""

import html
import re
from urllib.parse import unquote

# An unclosed comment matches to the end, so that no character is scanned twice.
_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?P<end>/?)(?P<name>[A-Za-z][\w:-]*+)(?P<attributes>(?:[\s/][^<>]*+)?)>", re.DOTALL
)
_HIDING = re.compile(
    r"\shidden\b|display\s*+:\s*+none|visibility\s*+:\s*+(?:hidden|collapse)|color\s*+:\s*+transparent"
    r"|(?:font-size|opacity|max-height|max-width)\s*+:\s*+0(?![.\d]*[1-9])",
    re.IGNORECASE,
)
_NEVER_SHOWN = {"head", "script", "style", "template", "title"}
_EMPTY = {"br", "hr", "img", "input", "link", "meta", "wbr"}
_BLOCKS = {"blockquote", "br", "div", "hr", "li", "p", "td", "th", "tr", *(f"h{level}" for level in range(1, 7))}
# Python refuses to read a number of thousands of digits, and no character needs more than seven.
_ENTITY = re.compile(r"&#([xX]?)0*+([0-9a-fA-F]{1,7})(;?)|&\w{2,32};?")
_PERCENT = re.compile(r"(?:%[0-9a-fA-F]{2})+")
_LINK = re.compile(r"\[([^\[\]]*+)\]\([^()\s]*+\)")
_ESCAPED = re.compile(r"\\u([0-9a-cA-Ce-fE-F][0-9a-fA-F]{3})|\\x([0-9a-fA-F]{2})")
_EMPHASIS = re.compile(r"(\*{1,3}|_{1,3}|~~|`)([^\s*_~`]{1,40})\1")
_SIGNS = re.compile(r"[<&%\[\\]")


def shown(text: str) -> str:
    """Return the text without tags, comments, hidden elements and links' targets, and with its escapes undone."""
    if not _SIGNS.search(text):
        return text
    text = _LINK.sub(r"\1", _without_tags(text))
    # Escapes are often escaped once more on their way.
    for _ in range(2):
        text = _ENTITY.sub(_character, _PERCENT.sub(_unquoted, text))
    return _ESCAPED.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), text)


def without_emphasis(text: str) -> str:
    """Return the text without Markdown's pairs of signs. Those may as well be masks, so `shown` leaves them."""
    return _EMPHASIS.sub(r"\2", text)


def _character(entity: re.Match[str]) -> str:
    return html.unescape(f"&#{entity[1]}{entity[2]}{entity[3]}" if entity[2] else entity[0])


def _unquoted(escapes: re.Match[str]) -> str:
    decoded = unquote(escapes[0])
    return escapes[0] if "\ufffd" in decoded else decoded


def _without_tags(text: str) -> str:
    parts, done, hiding, depth = [], 0, "", 0
    for tag in _TAG.finditer(text):
        name = (tag["name"] or "").lower()
        if not (name or tag[0].endswith("-->")):
            break
        if depth:
            depth += (name == hiding) * (-1 if tag["end"] else 1)
            done = done if depth else tag.end()
            continue
        parts += [text[done : tag.start()], "\n" * (name in _BLOCKS)]
        done = tag.end()
        if (
            name
            and not tag["end"]
            and name not in _EMPTY
            and (name in _NEVER_SHOWN or _HIDING.search(tag["attributes"]))
        ):
            hiding, depth = name, 1
    # What is never closed stays in sight: not every reader would hide it.
    return "".join([*parts, text[done:]])
