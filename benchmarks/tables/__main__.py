"""Writes the docs' tables and figures from docs/results.

Each module here lists its `TABLES`: functions that yield a heading and then rows. A page gets one
between `<!-- table NAME -->` and `<!-- end -->`. `FIGURES` may list functions that save pictures.
"""

import argparse
import re
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.results import ROOT
from semcsi.data.atomic import write_bytes

PLACE = re.compile(r"<!-- table (\w+) -->.*?<!-- end -->", re.DOTALL)


def markdown(table):
    heading, *rows = table()
    lines = (
        "| " + " | ".join(map(str, row)) + " |" for row in (heading, ["---"] * len(heading), *rows)
    )
    return f"<!-- table {table.__name__} -->\n" + "\n".join(lines) + "\n<!-- end -->"


def main():
    groups = [path.stem for path in Path(__file__).parent.glob("[!_]*.py")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=groups, help="write one file's tables and no others")
    parser.add_argument("--check", action="store_true", help="fail if a table is stale")
    options = parser.parse_args()
    modules = [
        import_module(f"benchmarks.tables.{name}")
        for name in groups
        if options.only in (None, name)
    ]
    tables = {table.__name__: table for module in modules for table in module.TABLES}
    if len(tables) != sum(len(module.TABLES) for module in modules):
        sys.exit("two tables have the same name")

    def rewrite(place):
        return place[0] if options.only and place[1] not in tables else markdown(tables[place[1]])

    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        before = page.read_text(encoding="utf-8")
        if (after := PLACE.sub(rewrite, before)) != before:
            if options.check:
                sys.exit(f"{page.name} is stale; run python -m benchmarks.tables")
            write_bytes(page, after.encode())
    if not options.check:
        for module in modules:
            for figure in getattr(module, "FIGURES", ()):
                figure()


if __name__ == "__main__":
    main()
