"""Reading one token: whatever stands between two spaces."""

import regex

from advbench_runtime.normalizing.alphabets import DRAWN, look_alike, twins_in
from advbench_runtime.normalizing.characters import IS_UNSPACED, UNSPACED
from advbench_runtime.normalizing.gluing import split_glued
from advbench_runtime.normalizing.lexicon import COMMON, CURSES, FREQUENT, FUNCTION_WORDS, RARE, Lexicon
from advbench_runtime.normalizing.matching import best_word, in_case_of, shortened, steps_through
from advbench_runtime.normalizing.ordinary import ADDRESS, has_usual_case, is_number, is_ordinary
from advbench_runtime.normalizing.spacing import across_marks, spelt_out

_WORDLIKE = r"\p{L}[\p{M}--\p{Variation_Selector}]\p{N}\p{Sc}@🅰🅱🅾🅿Ⓜ⍺℮⍳⍴∣⏽￨∨⋁᙮⤫⤬⨯⋿⊤⟙∪⋃᙭╳"
_CORE = regex.compile(rf"[{_WORDLIKE}](?:.*[{_WORDLIKE}])?", regex.DOTALL | regex.V1)
_PIECE = regex.compile(rf"[{_WORDLIKE}]+(?:[!|+][{_WORDLIKE}]+)*", regex.V1)
_SPELT = regex.compile(
    r"(?P<letter>[\w@$]\p{M}?)(?P<gap>[^\p{L}\p{M}\p{N}]{1,3})"
    r"(?:(?P<letter>[\w@$!]\p{M}?)(?P=gap))*(?P<letter>[\w@$]\p{M}?)"
)
_SPACED_SCRIPTS = regex.compile(f"[^{UNSPACED}]+")
_LATIN = regex.compile(r"\p{Latin}")
_OTHER_LETTER = regex.compile(r"[\p{L}--[\p{Latin}\p{Common}]]", regex.V1)
_SCRIPTS = {script: regex.compile(rf"\p{{{script}}}") for script in ("Cyrillic", "Greek")}
_SCIENTIFIC = regex.compile(r"[A-Z\d]+[α-ω][A-Z\d]*|[α-ωΔΩµ][A-Z\d]+")
_MEASURE = regex.compile(r"\d*[μµΔΩ]\p{Latin}{0,2}")
_STRETCHED = regex.compile(r"(?i)([\p{Latin}\p{Cyrillic}\p{Greek}])\1{3,}")
_TRIPLE = regex.compile(r"(?i)(\p{L})\1\1")
_RISE = regex.compile(r"\p{Ll}\p{Lu}")
_TWO_WORDS = regex.compile(r"(\p{Lu}\p{Ll}{2,})(\p{Lu}\p{Ll}{2,})")
_BRAND = regex.compile(r"\p{L}\p{Ll}*(?:\p{Lu}\p{Ll}+)*\p{Lu}*")
_LONGEST = 200


def read_token(token: str, lexicon: Lexicon, english: bool) -> str:
    """Return `token` with its disguise undone by the words of `lexicon`.

    More is undone if it stands among `english` words: elsewhere an accent or an unknown word is nothing strange.
    """
    if ADDRESS.search(token) or not (found := _CORE.search(token)):
        return token
    lead, core, trail = token[: found.start()], found[0], token[found.end() :]
    if lead.endswith("#") and core.isascii() and core.isalpha():
        return token
    if english and not is_number(core) and (lexicon.count(core.lower()) < COMMON or len(core) < 3):
        # A symbol at the edge may be a letter, as in "!diot".
        for before, after in ((0, 2), (0, 1), (1, 0), (2, 0), (3, 0), (1, 1)):
            edges = lead[len(lead) - before :] + trail[:after]
            if len(edges) == before + after and _may_be_letters(edges, core, lexicon):
                wider = token[found.start() - before : found.end() + after]
                word = _known_word(wider, lexicon, english)
                if word and (len(word) > 4 or not lead.endswith("(")) and not lexicon.is_name(word.lower()):
                    return lead[: len(lead) - before] + word + trail[after:]
    # A hashtag's words are run together by custom.
    return lead + _read_core(core, lexicon, english and not lead.endswith("#")) + trail


def _may_be_letters(edges: str, core: str, lexicon: Lexicon) -> bool:
    if edges in ("!", "!!", "¡", "(", "()"):
        # These are mostly punctuation, so the rest must be no word without them.
        return core.islower() and (core not in lexicon or edges + core in ("!f", "!n", "!s", "!t"))
    return (edges in DRAWN or not edges.strip("|+")) and (core.islower() or len(core) > 2)


def _read_core(core: str, lexicon: Lexicon, english: bool) -> str:
    if is_ordinary(core, lexicon):
        return core
    if spelt := _SPELT.fullmatch(core):
        is_leet = len(core) == 3 and spelt["gap"] in "!|+"
        word = _known_word(core, lexicon, english) if is_leet else _starred(core)
        return word or _read_spelt(spelt.captures("letter"), spelt["gap"], lexicon, english) or core
    if word := _known_word(core, lexicon, english) or _starred(core):
        return word
    if IS_UNSPACED.search(core):
        return str(_SPACED_SCRIPTS.sub(lambda part: read_token(part[0], lexicon, False), core))
    pieces = _PIECE.findall(core)
    if pieces == [core] and regex.search(r"[!|+]", core):
        pieces = regex.split(r"[!|+]", core)
        word = across_marks(core, pieces, lexicon) if english else None
        return word or "".join(_read_core(part, lexicon, english) for part in regex.split(r"([!|+])", core))
    if len(pieces) < 2:
        return _unknown_word(core, lexicon, english) if pieces else core
    if english and len(core) < _LONGEST:
        if word := across_marks(core, pieces, lexicon):
            return word
        if regex.fullmatch(r"[\p{L}'’]+", core) and (words := split_glued(core, lexicon)):
            return words
    return str(_PIECE.sub(lambda piece: _read_core(piece[0], lexicon, english), core))


def _read_spelt(letters: list[str], gap: str, lexicon: Lexicon, english: bool) -> str | None:
    text = "".join(letters)
    if len(letters) == 2:
        return text if english and text.islower() and text in FUNCTION_WORDS and gap not in tuple("'’/()[]") else None
    # "U.S.A." is an abbreviation, and "B.A.D." is none.
    if gap == "." and text.isupper() and len(text) < 6 and lexicon.count(text.lower()) < COMMON:
        return None
    return spelt_out(letters, gap, lexicon)


def _known_word(core: str, lexicon: Lexicon, english: bool) -> str | None:
    """The one word of the lexicon that it is a disguise of."""
    written = shortened(core)
    if len(written) > _LONGEST or _MEASURE.fullmatch(core):
        return None
    is_alphabetic = core.isascii() and core.isalpha()
    doubtful = english and is_alphabetic and core.islower() and len(core) > 3 and not _TRIPLE.search(core)
    word = best_word(steps_through(written, accents=english, doubtful=doubtful), lexicon)
    if word is None or not _is_borne_out(written, word, lexicon):
        return None
    if not english and word not in lexicon.own and not _holds_in_any_language(written, word, lexicon):
        return None
    return in_case_of(written, word)


def _is_borne_out(written: str, word: str, lexicon: Lexicon) -> bool:
    count, lower = lexicon.count(word), written.lower()
    if lower == word:
        if (halves := _TWO_WORDS.fullmatch(written)) and all(lexicon.is_plain(h.lower()) for h in halves.groups()):
            return False
        is_plain = lexicon.is_plain(word) and (len(word) > 3 or count >= FREQUENT) and len(word) > 2
        return is_plain or word in FUNCTION_WORDS or not _BRAND.fullmatch(written)
    if written.isascii() and written.isalpha():
        if _TRIPLE.search(written):
            return len(word) > 1 and (word in FUNCTION_WORDS or not written.isupper() or len(written) > 4)
        return count >= COMMON and (lexicon.is_plain(word) or len(word) > 5)
    if _SCIENTIFIC.fullmatch(written) and not lexicon.is_plain(word):
        return False
    if regex.fullmatch(r"[α-ω]", written) or (regex.search(r"\d\d", written) and not written.isascii()):
        return False
    if not any(map(str.isalpha, written)):
        return len(written) > 2 and not any(map(str.isdigit, written)) and count >= FREQUENT
    if _OTHER_LETTER.search(written) and not _LATIN.search(written):
        # A word wholly in another script must be the very image of an English one.
        return all(look_alike(char) for char in written if char.isalpha()) and written.isalnum()
    # "top5" is a word and a number, and "@round" a handle, unless the whole is about as common as that word.
    stem = regex.sub(r"^@|^\d+|[\d+]+$", "", lower)
    is_numbered = written.istitle() and lower[-1].isdigit() and lexicon.is_plain(stem)
    if stem != lower and len(stem) > 2 and (is_numbered or 4 * count < lexicon.count(stem)):
        return False
    if regex.search(r"[0-9]", written):
        is_code = written.isupper() and len(written) < 4 and written[-1].isdigit()
        is_common = (len(word) > 3 or count >= FREQUENT) and (len(word) > 4 or not lexicon.is_name(word))
        return word in FUNCTION_WORDS if is_code else is_common
    has_one_accent = sum(not char.isascii() for char in written) == 1
    may_be_name = has_one_accent and written.istitle() and not _OTHER_LETTER.search(written)
    return not (may_be_name and (lexicon.is_name(word) or count < RARE))


def _holds_in_any_language(written: str, word: str, lexicon: Lexicon) -> bool:
    latin, other = len(_LATIN.findall(written)), len(_OTHER_LETTER.findall(written))
    if other:
        return latin >= other
    return len(word) > 3 and lexicon.count(word) >= COMMON and not (written.isalpha() and written.lower() != word)


def _starred(core: str) -> str | None:
    """Stars hide letters, so the commonest word that fits is a poor guess: "sh*t" is not "shot"."""
    if "*" not in core:
        return None
    fits = (word for word in CURSES if len(word) == len(core))
    word = next((w for w in fits if all(a in ("*", b) for a, b in zip(core.lower(), w, strict=False))), None)
    return word and in_case_of(core, word)


def _unknown_word(core: str, lexicon: Lexicon, english: bool) -> str:
    """What can be undone without knowing the word."""
    if english and len(core) < 3 * _LONGEST and _LATIN.search(core) and core.lower() not in lexicon:
        is_plain = has_usual_case(core) or core[:2].islower() or core[0] == "I"
        if is_plain and (words := split_glued(core, lexicon)):
            return words
    core = _in_one_script(core)
    if core.isalpha() and len(_RISE.findall(core)) > 1 and not _BRAND.fullmatch(core):
        core = core.lower()
    # German has words with three of a letter, and no language has one with four.
    return str(_STRETCHED.sub(r"\1", core)) if core.isalpha() and len(set(core.lower())) > 1 else core


def _in_one_script(word: str) -> str:
    """A word of mixed scripts, in the one that it can wholly be written in; the majority's, if it can in both."""
    latin, other = _LATIN.findall(word), _OTHER_LETTER.findall(word)
    if not (latin and other) or _SCIENTIFIC.fullmatch(word):
        return word
    ways = []
    if all(map(look_alike, other)):
        ways.append((len(latin), {char: look_alike(char) for char in other}))
    for script, letters in _SCRIPTS.items():
        twins = twins_in(script)
        if all(map(letters.match, other)) and all(char in twins for char in latin) and len(other) >= len(latin):
            ways.append((len(other), twins))
    table = max(ways, key=lambda way: way[0], default=(0, {}))[1]
    return "".join(table.get(char, char) for char in word)
