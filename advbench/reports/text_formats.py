"""Markdown, LaTeX and CSV."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import groupby

from advbench.core.display import as_spreadsheet_text, printable
from advbench.reports.boards import Board
from advbench.reports.tables import Figure, Name, Notes, Table, Value, comparison, details, leaderboard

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


def tables_of(board: Board) -> list[Table]:
    first = leaderboard(board)
    first.remarks += Notes(board).lines()
    return [first, comparison(board), *details(board)]


def is_text_column(table: Table, index: int) -> bool:
    return not table.header[index][0] and any(isinstance(row[index], Name) for row in table.rows)


def markdown(boards: Sequence[Board]) -> str:
    parts = []
    for table in (table for board in boards for table in tables_of(board)):
        lines = [
            [markdown_text(f"{group} {name}".strip()) for group, name in table.header],
            ["---" if is_text_column(table, index) else "--:" for index in range(len(table.header))],
            *([_markdown_value(value) for value in row] for row in table.rows),
        ]
        parts += [f"### {markdown_text(table.title)}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
        parts += ["\n".join(f"- {markdown_text(remark)}" for remark in table.remarks)] if table.remarks else []
    return "\n\n".join(parts) + "\n"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def _markdown_value(value: Value) -> str:
    if value is None:
        return "–"
    text = markdown_text(str(value))
    text = f"**{text}**" if isinstance(value, Figure) and value.is_best else text
    return text + "".join(f" \\[{number}\\]" for number in value.notes)


def latex(boards: Sequence[Board]) -> str:
    tables = (_latex_table(table) for board in boards for table in tables_of(board))
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "\n".join(tables)


def _latex_table(table: Table) -> str:
    groups, rules, column = [], [], 1
    for group, members in groupby(table.header, key=lambda heading: heading[0]):
        width = len(list(members))
        groups.append(rf"\multicolumn{{{width}}}{{c}}{{{_latex_text(group)}}}")
        rules += [rf"\cmidrule(lr){{{column}-{column + width - 1}}}"] if group else []
        column += width
    alignment = "".join("l" if is_text_column(table, index) else "r" for index in range(len(table.header)))
    lines = [
        r"\begin{table*}[tp]",
        r"\centering",
        rf"\caption{{{_latex_text(table.title)}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *([" & ".join(groups) + r" \\", " ".join(rules)] if rules else []),
        " & ".join(_latex_text(name) for _, name in table.header) + r" \\",
        r"\midrule",
        *(" & ".join(map(_latex_value, row)) + r" \\" for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\par\smallskip",
        *(rf"\parbox{{\linewidth}}{{\footnotesize\strut {_latex_text(remark)}\strut}}\par" for remark in table.remarks),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _latex_text(text: str) -> str:
    """pdfLaTeX stops at most characters beyond Latin-1, so those are spelt as code points."""
    return "".join(_LATEX_ESCAPES.get(c) or (c if ord(c) < 256 else f"(U+{ord(c):04X})") for c in printable(text))


def _latex_value(value: Value) -> str:
    if value is None:
        return "--"
    text = _latex_text(str(value))
    text = rf"\textbf{{{text}}}" if isinstance(value, Figure) and value.is_best else text
    return text + (rf"\textsuperscript{{{','.join(map(str, value.notes))}}}" if value.notes else "")


def comma_separated(boards: Sequence[Board]) -> str:
    """One row for each defense. Rows may be compared only within one value of `table`."""
    rows = []
    for number, board in enumerate(boards, start=1):
        tables = leaderboard(board), comparison(board)
        for index, entry in enumerate(board.entries):
            row: dict[str, object] = {"table": number, "dataset": board.dataset, "model": board.model}
            for table in tables:
                for (group, name), value in zip(table.header, table.rows[index], strict=True):
                    row |= _csv_cells(f"{group} {name}".strip(), value)
            rows.append(row | {"findings": " ".join(dict.fromkeys(finding.code for finding, _ in entry.findings))})
    names = list(dict.fromkeys(name for row in rows for name in row))
    output = io.StringIO()
    lines: list[Sequence[object]] = [names, *([row.get(name) for name in names] for row in rows)]
    for cells in lines:
        guarded = [as_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells]
        csv.writer(output, lineterminator="\n").writerow(guarded)
    return output.getvalue()


def _csv_cells(name: str, value: Value) -> dict[str, object]:
    if not isinstance(value, Figure):
        return {name: value and value.text}
    return {name: round(value.mean, 3)} | ({} if value.deviation is None else {f"{name} sd": round(value.deviation, 3)})
