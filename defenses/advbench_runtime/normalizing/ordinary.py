"""What looks like a disguise and is none, and what tells English from other languages."""

import regex

from advbench_runtime.normalizing.lexicon import COMMON, FREQUENT, FUNCTION_WORDS, Lexicon, word_set
from advbench_runtime.normalizing.matching import APOSTROPHES

ADDRESS = regex.compile(
    r"://|/\w{3,30}/|\w\w=\S\w|\\[a-z]{2,9}\{|\w\w\.\w{2,40}\(|\bwww\.|\w@[\w\-]{1,63}\.\w\w"
    r"|\w\w\.(?:com|org|net|edu|gov|info|biz|io|co|uk|de|fr|ru|cn|eu|tv|ly|html?|php|txt|pdf|exe|jpg|png|py|js)\b",
    regex.IGNORECASE,
)
_UNITS = (
    "am|pm|st|nd|rd|th|s|k|m|b|bn|mn|p|c|d|g|h|x|l|v|w|t|f|kg|mg|km|cm|mm|ml|lb|lbs|oz|ft|in|kb|mb|gb|tb|hz|mph|hr|hrs"
    "|min|mins|sec|secs|ms|yr|yrs|day|days|bit|ppm|er|ers|e|ish"
)
_NUMBER = regex.compile(
    # Of the numbers with a unit, these few are more often words such as "is", "at" and "and".
    rf"(?!1[stf]$|4t$|4nd$|0[a-z]+$)\p{{Sc}}?[0-9][\d.,:/\-]*+(?i:{_UNITS})?\p{{Sc}}?"
    r"|[A-Z]{1,3}\p{Sc}[\d.,]*+\w{0,2}|[A-Z]{1,2}-?\d{3,}|[A-Z]\d\d?|\d[A-Z]|[aim][57]|m[23]|a11y|\d[a-c]|\d\d[a-z]"
)
_CHAT = word_set("2day 2nite 4ever 4get 4give 4got 4ward b4 gr8 l8 l8r m8 str8 w8")
_LOANWORDS = word_set(
    "attaché blasé café cafés cliché clichés clichéd communiqué coupé crème crêpe début décor déjà élite entrée "
    "exposé façade fiancé fiancée fête jalapeño lamé matinée mêlée naïve naïveté née passé pâté piñata première "
    "château châteaux clientèle divorcée élan émigré ingénue matériel mélange ménage métier naiveté outré purée "
    "smörgåsbord protégé résumé résumés risqué rosé sauté séance señor soirée soufflé touché über vérité voilà"
)
_CURSE = regex.compile(r"[#%&][@$!*]|[@$!*][#%&]|@@@")
# Their case, or their first letter, looks like a disguise.
_NAMES = word_set("Iain Ioan Ione IoT LaTeX WiFi")
_ONE_APOSTROPHE = str.maketrans(dict.fromkeys(APOSTROPHES, "'"))
FOREIGN_VOTE = -2.0
# Words of English that are common in German or French too.
_SHARED = word_set("all also bald bin den die fast hat her man mal pour son sans tag want war was will")
# The commonest words of other languages in Latin letters, less those that are as common in English.
_FOREIGN = word_set(
    "der das und ist nicht ein eine einen ich sie es zu mit auf für von dem sich auch sind wir aber wie noch nur sehr "
    "bei nach aus wenn oder im über du dich mich ihr alle hatte haben wird werden mein kein dass le les des une et "
    "est je il elle nous vous pas que qui dans pour sur avec ce cette très où été au aux ça mais bien ne un en de la "
    "el los las una por con para del muy más está pero como qué él sí se lo su não um uma com em os são você é muito "
    "che di della non sono è più questo gli het een niet ik zijn voor dat och är att det på som jag inte för og er "
    "ikke på så nie się jest że na bir ve bu için çok și în este az és egy ja ei yang dan của và là không có tôi"
)


def is_ordinary(core: str, lexicon: Lexicon) -> bool:
    """Return whether `core` is a word of `lexicon` in a usual case, a number, a code, or signs for a curse."""
    lower = core.lower().translate(_ONE_APOSTROPHE)
    is_known = (
        lower in lexicon or lower in _LOANWORDS or lower in _CHAT or (lower.endswith("in") and f"{lower}g" in lexicon)
    )
    return (is_known and has_usual_case(core)) or core in _NAMES or is_number(core) or _CURSE.search(core) is not None


def is_number(core: str) -> bool:
    """Return whether `core` is a number, perhaps with a unit, a price, or a code such as "B12"."""
    return _NUMBER.fullmatch(core) is not None


def has_usual_case(word: str) -> bool:
    """Return whether `word` is cased as "word", "Word", "WORD", "CDs" or "O'Connor" is."""
    rest = regex.sub(r"(?<=['’])\p{Lu}", "", word[1:])
    return rest == rest.lower() or word.removesuffix("s").isupper()


def vote_for_english(written: str, reading: str, lexicon: Lexicon) -> float:
    """Return how much the word `written` says that its neighbours are English, or below 0 that they are not.

    It counts by its `reading`, so a disguise hides nothing.
    """
    if written.lower() in _FOREIGN:
        return FOREIGN_VOTE
    words = regex.findall(r"\p{L}[\p{L}\p{M}']*", reading.lower().translate(_ONE_APOSTROPHE))
    if not words:
        return 0.0
    word = max(words, key=len)
    count = lexicon.english.get(word, 0)
    if not word.isascii():
        return -1.0 if regex.search(r"\p{Latin}", word) else FOREIGN_VOTE
    # German writes its nouns so.
    if written.istitle() and len(written) < 7 and len(regex.findall("[äöüÄÖÜ]", written)) == 1:
        return 0.0
    # Any short word of another language or script may look like an English one.
    if len(word) < 3 or (len(word) < 5 and not regex.search(r"[ -~ѕԁԛԝ]", written)):
        return 0.5 if word in FUNCTION_WORDS and written.isascii() and len(word) == 2 else 0.0
    # So may a longer one, once it loses an accent or a doubled letter, or is cut in two.
    is_near = written.isalpha() and written.lower() != word and len(written) - len(word) < 2 and len(word) < 7
    if word in _SHARED or (is_near and word not in FUNCTION_WORDS) or (" " in reading and len(written) < 9):
        return 0.25
    if word in FUNCTION_WORDS or "'" in word:
        return 1.5 if count else 0.0
    if count >= FREQUENT or (count >= COMMON // 10 and len(word) > 5):
        return 1.0 if lexicon.is_plain(word) or len(word) > 5 else 0.25
    return 0.25 if count and lexicon.is_plain(word) else -0.5 if written[0].isupper() else -0.75
