"""What the studies' tables have in common."""

from advbench.reports.text_formats import markdown_text

Lines = list[list[str]]
"""The header first. A heading that starts with `<` is that of a text column."""


def markdown(lines: Lines) -> str:
    header, *body = lines
    rule = ["---" if heading.startswith("<") else "--:" for heading in header]
    escaped = [[markdown_text(text) for text in line] for line in ([name.lstrip("<") for name in header], *body)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (escaped[0], rule, *escaped[1:]))
