"""The texts that `advbench predict` classifies."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from advbench.core.settings import DataSettings
from advbench.core.types import Texts
from advbench.data.columns import likely_names, text_columns_for
from advbench.data.delimited import line_parts
from advbench.data.formats import read_parts, stem_and_format
from advbench.data.labelled import texts_of
from advbench.data.opening import TextFile


def stream_texts(path: Path, model_columns: Sequence[str], settings: DataSettings) -> Iterator[Texts]:
    """Yield the texts of a file as a model with `model_columns` reads them. `-` and a .txt file have one a line."""
    if str(path) == "-":
        parts = line_parts(sys.stdin, "standard input")
    elif stem_and_format(path)[1] == ".txt":
        parts = line_parts(TextFile(path, settings.encoding), str(path))
    else:
        parts = read_parts(path, {*likely_names(settings), *model_columns}, settings.encoding)
    columns: Sequence[str] = ()
    for table in parts:
        if table.row_numbers and not columns:
            is_alone = len(table.columns) == 1
            columns = list(table.columns) if is_alone else text_columns_for(table, model_columns, settings)
        for index in range(len(table.row_numbers)):
            yield texts_of(table, columns, index, joins=len(model_columns) == 1)
