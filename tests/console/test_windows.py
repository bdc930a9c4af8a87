"""What breaks where text is not UTF-8 by default."""

import ast
import os
import subprocess
import sys

from support import ROOT

FOLDERS = ("shared", "services", "training", "console", "benchmarks", "examples")
# How many arguments come before the encoding.
TEXT_CALLS = {"read_text": 0, "write_text": 1, "open": 2}
PRINTING = """
import click
from semcsi_console.cli import main
from semcsi_console.output.tables import show, table
main.command("table", help="Z2′")(lambda: show(table("≤1 dB", ["σ"], [["−5"]])))
for arguments in [["table"], ["--help"], *([name, "--help"] for name in main.commands)]:
    main(arguments, standalone_mode=False)
"""


def test_the_command_line_prints_under_cp1252(tmp_path):
    (script := tmp_path / "printing.py").write_text(PRINTING, "utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "1 dB" in done.stdout.decode("cp1252")


def lacks_an_encoding(call):
    name = getattr(call.func, "attr", getattr(call.func, "id", None))
    if name not in TEXT_CALLS or any(keyword.arg == "encoding" for keyword in call.keywords):
        return False
    arguments = call.args[isinstance(call.func, ast.Name) :]
    if name != "open":
        return len(arguments) <= TEXT_CALLS[name]
    if not arguments:
        return not call.keywords
    # Other things than files are opened too, but not with a mode.
    return getattr(arguments[0], "value", None) in ("r", "w", "a", "x", "r+", "w+", "a+")


def test_text_files_are_opened_with_an_encoding():
    assert lacks_an_encoding(ast.parse("path.read_text()").body[0].value)
    faults = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and lacks_an_encoding(node)
    ]
    assert not faults
