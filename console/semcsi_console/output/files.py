"""The files that a command leaves for a paper."""

import csv
import json
import shlex
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click
import numpy as np
from click.core import ParameterSource

from semcsi.data.atomic import replacing, write_bytes
from semcsi.evaluation.results import Row, Scores
from semcsi.radio.types import Index
from semcsi_console.output.tables import Sheet, status

UNRECORDED = ("api_key", "as_json", "out", "plot", "workers")
ENDS = {"value": "", "low": "_low", "high": "_high"}
LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {"*": "{*}", "\n": " ", "\r": " "}
)


def command_line() -> str:
    """The running command, with the options that came from the environment too.

    Results get passed around, so a key, a URL's password and the folders of an absolute path are
    left out.
    """
    context = click.get_current_context()
    words = ["semcsi", str(context.command.name)]
    for option in context.command.params:
        name = str(option.name)
        if name in UNRECORDED or context.get_parameter_source(name) is ParameterSource.DEFAULT:
            continue
        value = context.params[name]
        if isinstance(value, bool):
            words += option.opts[:1] if value else option.secondary_opts[:1]
        elif isinstance(value, list | tuple) and not isinstance(value[0], str):
            words += [option.opts[0], ",".join(map(_shareable, value))]
        else:
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [option.opts[0], _shareable(each)]
    return shlex.join(words)


def _shareable(value: object) -> str:
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if text.lower().startswith(("http://", "https://")):
        url = urlsplit(text)
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    return Path(text).name if Path(text).is_absolute() else text


def origin(report: Row) -> str:
    """What made a result, in one line, for a file that has no fields of its own."""
    versions = ", ".join(f"{name} {number}" for name, number in report["versions"].items())
    return " ".join(f"{report['command']} (seed {report['seed']}; {versions})".split())


def write_json(path: Path, report: Row) -> None:
    write_bytes(path, json.dumps(report, allow_nan=False).encode() + b"\n")


def write_summary(
    path: Path,
    rows: Sequence[Row],
    labels: Sequence[str],
    measures: Iterable[str],
    plain: Iterable[str],
) -> None:
    """CSV with a line for each row: its `labels`, `measures` with their intervals, and `plain`."""
    ends = [(measure, end) for measure in measures for end in ENDS]
    heading = [*labels, *(measure + ENDS[end] for measure, end in ends), *plain]
    lines = (
        [_as_text(row.get(name)) for name in labels]
        + [row.get(measure, {}).get(end) for measure, end in ends]
        + [row.get(name) for name in plain]
        for row in rows
    )
    _write_csv(path, heading, lines)


def write_users(path: Path, results: Sequence[Scores], labels: Sequence[str], ids: Index) -> None:
    """CSV with a line for each method and user."""
    measures = list(dict.fromkeys(name for scores in results for name in scores.users))

    def lines() -> Iterable[Sequence[object]]:
        for scores in results:
            own, users = [_as_text(scores.labels.get(name)) for name in labels], scores.users
            absent = np.full(len(ids), np.nan)
            values = np.column_stack([users.get(name, absent) for name in measures])
            for user, line in zip(ids.tolist(), values, strict=True):
                yield [*own, user, *(f"{x:.6g}" if x == x else "" for x in line.tolist())]

    _write_csv(path, [*labels, "user", *measures], lines())


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a folder's name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def _write_csv(path: Path, heading: Sequence[str], lines: Iterable[Sequence[object]]) -> None:
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(heading)
        writer.writerows(lines)


def write_latex(path: Path, sheets: Iterable[Sheet], report: Row) -> None:
    """A bare `tabular` for each sheet, to go inside the paper's own float and caption."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(cells) + r" \\"

    def heading(text: str) -> str:
        return r"\shortstack{" + r"\\".join(s.translate(LATEX) for s in text.split("\n")) + "}"

    lines = [f"% {origin(report)}", r"% Needs \usepackage{booktabs}."]
    for title, headings, rows, text_columns in sheets:
        alignment = "l" * text_columns + "r" * (len(headings) - text_columns)
        lines += ["", f"% {' '.join(title.split())}", rf"\begin{{tabular}}{{{alignment}}}"]
        lines += [r"\toprule", line(map(heading, headings)), r"\midrule"]
        for row in rows:
            cells = [str(value).translate(LATEX) for value in row]
            cells[text_columns:] = [text.replace("-", "$-$") for text in cells[text_columns:]]
            lines.append(line(cells))
        lines += [r"\bottomrule", r"\end{tabular}"]
    write_bytes(path, "\n".join(lines).encode() + b"\n")


def can_plot() -> bool:
    if not (found := bool(find_spec("matplotlib"))):
        status.print('No figures: they need the extra, pip install ".[plot]"')
    return found
