"""Real filters behind guard and normalize, from the study `filters`."""

from studies.cells import Row, rows_of
from studies.layout import Lines

_PARTS = {
    "tfidf-tweets": "TF-IDF, tweets",
    "minilm-tweets": "MiniLM, tweets",
    "toxic-bert": "toxic-bert, tweets",
    "tfidf-sms": "TF-IDF, SMS",
    "minilm-sms": "MiniLM, SMS",
    "tfidf-german": "TF-IDF, German",
}
_THREATS = ("typos", "disguises", "padding", "markup", "encodings")


def _still_blocked(row: Row, threat: str) -> str:
    """Of the texts that are blocked clean. One is lost if the search or a replay of the control's text broke it."""
    if (direct := row.cells.get((threat, "direct"))) is None:
        return ""
    held = sum(row.held(threat))
    held, proved = (100 * count / (direct["recall"] * direct["n"] / 100) for count in (held, direct["proved"]))
    return f"{held:.0f}" + f" ({proved:.0f})" * bool(proved)


def filters_table() -> Lines:
    lines = [["<Filter", "Texts", "<Before it", "False positives", "Recall", *map(str.title, _THREATS)]]
    for part, title in _PARTS.items():
        rows = rows_of("filters", part)
        for at, row in enumerate(rows[name] for name in ("none", "normalize", "guard") if name in rows):
            cell = row.shared
            named = ["", ""] if at else [title, str(cell["n"])]
            figures = [f"{cell['fpr']:.1f}", f"{cell['recall']:.0f}", *(_still_blocked(row, t) for t in _THREATS)]
            lines.append([*named, row.defense, *figures])
    return lines


TABLES = {"filters": filters_table}
