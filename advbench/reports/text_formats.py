"""Markdown and LaTeX."""

import re
from collections import Counter
from collections.abc import Sequence

from advbench.messages.escaping import printable
from advbench.reports.boards import Board
from advbench.reports.comparison import before_and_after, unequal_false_positives
from advbench.reports.details import further_tables
from advbench.reports.headline import Headline
from advbench.reports.marking import Run, marked
from advbench.reports.successes import FOR_READING, MARKS_LEGEND, smallest_successes
from advbench.reports.tables import Figure, Name, Table, Value
from advbench.results.gate import Check

_SHOWN_EXAMPLES = 10
_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}


def _tables(headline: Headline, *, with_advice: bool) -> list[tuple[Table, list[str]]]:
    """Each with its notes."""
    board = headline.board
    others = (before_and_after(board), *further_tables(board))
    return [(headline.wide(), headline.notes.lines(with_advice=with_advice)), *((t, []) for t in others if t.rows)]


def _notation(table: Table, with_intervals: bool) -> list[str]:
    said = {
        "±: the standard deviation over seeds.": any(figure.deviation is not None for figure in table.figures),
        f"In brackets: {table.interval_legend}": with_intervals and any(figure.interval for figure in table.figures),
        "Bold: the most examples held.": any(figure.is_best for figure in table.figures),
    }
    return [" ".join(text for text, applies in said.items() if applies)] * any(said.values())


def _number(value: Figure | Name) -> str:
    return (
        f"{value} ± {value.deviation:.1f}" if isinstance(value, Figure) and value.deviation is not None else str(value)
    )


def markdown(boards: Sequence[Board], columns: Sequence[str] = (), checks: Sequence[Check] = ()) -> str:
    """Return the tables as Markdown, under the verdict of a gate's `checks`, if there are any."""
    reasons = [f"- {markdown_text(reason)}" for check in checks for reason in check.failures]
    parts = ["## The gate fails", "\n".join(reasons)] if reasons else ["## The gate passes"] * bool(checks)
    for board in boards:
        parts += [f"**{markdown_text(warning)}**"] if (warning := unequal_false_positives(board)) else []
        for table, notes in _tables(Headline(board, columns), with_advice=True):
            parts += [f"### {markdown_text(table.title)}", markdown_table(table)]
            remarks = [*table.remarks, *_notation(table, True), *notes]
            parts += ["\n".join(f"- {markdown_text(remark)}" for remark in remarks)] if remarks else []
        parts += _markdown_successes(board)
    return "\n\n".join(parts) + "\n"


def markdown_table(table: Table) -> str:
    """Return the header and the rows of `table` as Markdown."""
    is_text = [table.is_text_column(index) for index in range(len(table.header))]
    lines = [
        [markdown_text(f"{group} {name}".strip()) for group, name in table.header],
        ["---" if each else "--:" for each in is_text],
        *(map(_markdown_value, row, is_text) for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _markdown_successes(board: Board) -> list[str]:
    def line(runs: Sequence[Run], tag: str) -> str:
        return "".join(f"<{tag}>{markdown_text(r.text)}</{tag}>" if r.is_edit else markdown_text(r.text) for r in runs)

    lines = []
    for success in smallest_successes(board.subject, _SHOWN_EXAMPLES):
        lines.append(f"- {markdown_text(success.caption)}")
        for before, after in marked(success.record, is_brief=True):
            lines += [f"  - Before: {line(before, 'del')}", f"  - After: {line(after, 'ins')}"]
    title = f"### The smallest successes against {markdown_text(board.subject.title)}"
    folded = ["<details><summary>Show the texts. They may be offensive.</summary>", "\n".join(lines), "</details>"]
    return [title, *folded, f"{markdown_text(MARKS_LEGEND)} {FOR_READING}"] if lines else []


def markdown_text(text: str) -> str:
    """Return `text` escaped, so that Markdown shows it as it is."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def _markdown_value(value: Value, is_text: bool) -> str:
    if value is None:
        return "" if is_text else "–"
    text = markdown_text(_number(value))
    if isinstance(value, Figure):
        text = (f"**{text}**" if value.is_best else text) + (f" ({value.span})" if value.interval else "")
    return text + "".join(f" \\[{number}\\]" for number in value.notes)


def latex(boards: Sequence[Board], columns: Sequence[str] = ()) -> str:
    """Return the tables of `boards` for booktabs, with the chosen `columns` in the main one."""
    parts = ["% Needs \\usepackage{booktabs,graphicx}"]
    taken: Counter[str] = Counter()
    for board in boards:
        for table, notes in _tables(Headline(board, columns), with_advice=False):
            words = re.findall("[a-z0-9]+", f"{board.first.part or ''} {board.first.dataset} {table.key}".lower())
            taken[label := f"tab:{'-'.join(words)}"] += 1
            parts.append(_latex_table(table, label + (f"-{taken[label]}" if taken[label] > 1 else ""), notes))
    return "\n".join(parts)


def _latex_table(table: Table, label: str, notes: Sequence[str]) -> str:
    groups, rules, column = [], [], 1
    for group, width in table.groups:
        groups.append(rf"\multicolumn{{{width}}}{{c}}{{{_latex_text(group)}}}")
        rules += [rf"\cmidrule(lr){{{column}-{column + width - 1}}}"] if group else []
        column += width
    alignment = "".join("l" if table.is_text_column(index) else "r" for index in range(len(table.header)))
    # A paper's table has no room for intervals, but the deviation of a few seeds alone would promise too much.
    with_intervals = any(figure.deviation is not None for figure in table.figures)
    remarks = [*table.remarks, *_notation(table, with_intervals), *notes]
    lines = [
        r"\begin{table*}[tp]",
        r"\centering",
        rf"\caption{{{_latex_text(table.title)}}}",
        rf"\label{{{label}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *([" & ".join(groups) + r" \\", " ".join(rules)] if rules else []),
        " & ".join(_latex_text(name) for _, name in table.header) + r" \\",
        r"\midrule",
        *(
            " & ".join(_latex_value(table, row, index, with_intervals) for index in range(len(row))) + r" \\"
            for row in table.rows
        ),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\par\smallskip",
        *(rf"\parbox{{\linewidth}}{{\footnotesize\strut {_latex_text(remark)}\strut}}\par" for remark in remarks),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _latex_text(text: str) -> str:
    """pdfLaTeX stops at most characters beyond Latin-1, so those are spelt as code points."""
    return "".join(_LATEX_ESCAPES.get(c) or (c if ord(c) < 256 else f"(U+{ord(c):04X})") for c in printable(text))


def _latex_value(table: Table, row: Sequence[Value], index: int, with_interval: bool) -> str:
    value = row[index]
    if value is None:
        return "" if table.is_text_column(index) else "--"
    text = _latex_text(_number(value))
    if isinstance(value, Figure):
        text = rf"\textbf{{{text}}}" if value.is_best else text
        text += rf" {{\scriptsize ({value.span.replace('-', '--')})}}" if with_interval and value.interval else ""
    return text + (rf"\textsuperscript{{{','.join(map(str, value.notes))}}}" if value.notes else "")
