"""Runs the docs' code, and checks their links and figures."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from semcsi.feedback.bundle import Bundle
from semcsi_console.cli import main
from support import ROOT, program

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run: .*? -->\n)?```(python|sh)\n((?s:.*?))```")


def check_without_running(language, code):
    if language == "python":
        compile(code, "docs", "exec")
        return
    for line in code.replace("\\\n", " ").splitlines():
        name, *arguments = shlex.split(line, comments=True)
        if name == "semcsi":
            main.get_command(click.Context(main), arguments[0]).make_context(name, arguments[1:])
        elif name == "make":
            subprocess.run([program("make"), "-n", *arguments], cwd=ROOT, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks(page, urls, tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for excuse, language, code in BLOCK.findall(page.read_text("utf-8")):
        if excuse:
            check_without_running(language, code)
            continue
        for port, url in zip((8001, 8002), urls, strict=True):
            code = code.replace(f"127.0.0.1:{port}", url.removeprefix("http://"))
        runner = [sys.executable, "-c"] if language == "python" else ["sh", "-ec"]
        subprocess.run([*runner, code], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_published_figures_are_those_of_the_shipped_models():
    quality, peers = (
        json.loads((ROOT / f"docs/results/{n}.json").read_text("utf-8"))
        for n in ("quality", "peers")
    )
    for name in ("default", "paper"):
        manifest, measured = Bundle.open(name).manifest, quality["campus"]["models"][name]
        assert (measured["model_id"], measured["decoder_id"]) == (
            manifest.model_id,
            manifest.decoder_id,
        )
    assert peers["model_id"] == Bundle.open("default").manifest.model_id
    subprocess.run([sys.executable, "-m", "benchmarks.tables", "--check"], cwd=ROOT, check=True)
