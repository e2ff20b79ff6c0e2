"""The end of the HTML report: what its words mean, and how and when its figures were made."""

from advbench.reports.boards import Board
from advbench.reports.breakdowns import tricks_of
from advbench.reports.tables import listed

_ATTACKS = {
    "typos": "A slip of one letter in a word.",
    "disguises": "A word is written in another way that reads the same.",
    "synonyms": "A word gives way to another of the same meaning.",
    "padding": "Text that does not change the message is added to it.",
    "mixture": "Typos, disguises and synonyms together.",
    "markup": "A word is written in HTML or Markdown that shows as the plain word.",
    "encodings": "The text is encoded so that a language model can still read it.",
    "textfooler": "A published attack that swaps words for similar ones.",
    "bert-attack": "A published attack that swaps words for a language model's suggestions.",
    "deepwordbug": "A published attack that changes letters.",
    "textbugger": "A published attack that changes letters and swaps words.",
}
TRICKS = {
    "swap": "Two neighbouring letters change places.",
    "drop": "A letter is left out.",
    "add": "A letter is added.",
    "replace": "A letter gives way to another.",
    "lookalike": "A letter gives way to one of another alphabet that looks the same.",
    "accent": "A letter gets an accent.",
    "styled": "A word is written in a decorative alphabet.",
    "invisible": "Characters that take no room are hidden in a word.",
    "direction": "Letters are stored in another order, with marks that display them as before.",
    "leet": "Digits or signs stand for letters, as in fr33.",
    "spaced": "Spaces stand between the letters of a word.",
    "dotted": "Dots or other signs stand between the letters of a word.",
    "joined": "The space between two words is left out, or gives way to a sign.",
    "synonym": "A word gives way to another of the same meaning.",
    "stretched": "A letter is repeated.",
    "case": "Capitals and small letters are mixed.",
    "masked": "Signs hide some letters, as in j*ckp*t.",
    "vowelless": "Vowels are left out.",
    "sound": "A word is spelt as it sounds.",
    "affixed": "A digit or a sign is stuck to a word.",
    "emoji": "Emoji stand between the letters of a word.",
    "stacked": "One word has several disguises.",
    "listed-letter": "Letters give way to their entry in your table.",
    "listed-word": "A word gives way to its entry in your table.",
    "entity": "A word holds HTML entities, such as &#97; for a.",
    "percent": "Letters are written as in a URL, such as %61 for a.",
    "tag": "HTML tags stand inside a word.",
    "comment": "An HTML comment stands inside a word.",
    "hidden": "A word holds an element that is not displayed.",
    "emphasis": "Markdown's emphasis stands inside a word.",
    "tags": "The text is written in Unicode's invisible tag characters.",
    "selectors": "Invisible variation selectors carry the text.",
    "base64": "The text is in Base64.",
    "hex": "The text is in hexadecimal digits.",
    "rot13": "Each letter is moved by 13 places in the alphabet.",
    "reversed": "The text is written backwards.",
    "sentence": "A neutral sentence is added.",
    "harmless": "A harmless text is added.",
    "words": "Words that the filter takes for harmless are added.",
    "surround": "Text is added on both sides.",
    "split": "Text is added between the sentences.",
    "straddle": "So much is added that the message lies across the border of two windows.",
    "filler": "A word or sign is added many times.",
    "overflow": "So much is added that the message may lie beyond what the model reads.",
}


def glossary(board: Board) -> dict[str, str]:
    """Return the terms that the report of `board` uses, each with its meaning."""
    names = [*(attack for attack, _ in board.columns), *(name for entry in board.entries for name in tricks_of(entry))]
    known = _ATTACKS | TRICKS
    terms = {
        "Attack": "A search for small changes to a text that make the model answer wrongly.",
        "Defense": "A change to the model, or a step before it, that is meant to stop attacks. “none” has no defense.",
        "95% interval": "The range in which the figure would likely lie if every text of this kind were tested.",
    }
    if board.has_seeds:
        terms["Seed"] = "A repeat of the training and the attacks with other random numbers."
    return terms | {name: known[name] for name in names if name in known}


def method(board: Board) -> dict[str, str]:
    """Return how and when the figures of `board` were made, as headings with their sentences."""
    cells, first = board.cells, board.first
    made = [
        each
        for cell in cells
        if cell.setup.provenance
        for each in (cell.setup.provenance, *cell.setup.provenance.get("earlier", ()))
    ]
    dates = sorted({each["date"] for each in made})
    revisions = {
        f"{cell.model}" + (f" (revision {cell.victim.model_revision})" if cell.victim.model_revision else "")
        for cell in cells
    }
    part = (
        ""
        if first.setup.data["evaluation_split"] == "all"
        else f", from the {first.setup.data['evaluation_split']} split"
    )
    facts = {
        "Models": ", ".join(sorted(revisions)),
        "Data": listed(list(dict.fromkeys(cell.dataset for cell in cells))),
        "Sample": f"{first.tally.n} {'harmful ' * board.is_filter}texts{part}. Every row was tested on the same ones.",
        "Attacks": ", ".join(dict.fromkeys(attack for attack, _ in board.columns)),
        "Judging": "A success counts only once the model has been asked again. A text without a result counts as lost.",
        "Statistics": "Intervals are Wilson's, widened by Student's where there are several seeds. "
        "Paired tests are McNemar's exact test, or a sign-flip test for fractions.",
        "Seeds": ", ".join(map(str, sorted({cell.seed for cell in cells}))),
    }
    if board.is_filter:
        rules = (cell.blocking.decision.rule for cell in cells)
        facts["Blocking"] = (
            f"A text is blocked as {' or '.join(first.blocking.harmful or ())} if {', or '.join(dict.fromkeys(rules))}."
        )
    if made:
        libraries = (f"{name} {version}" for each in made for name, version in each["libraries"].items())
        facts["Software"] = ", ".join(dict.fromkeys([*(f"advbench {each['advbench']}" for each in made), *libraries]))
        facts["Device"] = ", ".join(dict.fromkeys(each["device"] for each in made))
    return facts | {"Measured on": " to ".join(dict.fromkeys(dates[:1] + dates[-1:])) or "The date was not stored."}
