"""Check that the base install needs no compiler on any supported system: `make wheels`.

It is resolved from wheels alone for each system, once as `pip install .` would, and once with
constraints.txt, which must pin every package of it.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[1]
SYSTEMS = {
    "Linux x86-64": "x86_64-manylinux_2_28",
    "Linux ARM": "aarch64-manylinux_2_28",
    "macOS ARM": "aarch64-apple-darwin",
    "Windows x86-64": "x86_64-pc-windows-msvc",
}
PYTHON = (ROOT / ".python-version").read_text("utf-8").strip()
OLDEST_MACOS = "14.0"


def pins(requirements):
    return set(re.findall(r"^[\w.-]+==[^\s;]+", requirements.lower(), re.MULTILINE))


def resolve(platform, *options):
    """The packages that build and run semcsi there. Exits with uv's reason if there are none."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "pyproject.toml", "-"]
    command += ["--only-binary=:all:", "--python-platform", platform, "--python-version", PYTHON]
    result = subprocess.run(
        [*command, *options],
        input="hatchling",
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS},
    )
    if result.returncode:
        sys.exit(f"{platform}: {result.stderr}")
    return pins(result.stdout)


def check(system):
    resolve(SYSTEMS[system])
    packages = resolve(SYSTEMS[system], "--constraints", "constraints.txt")
    if loose := packages - pins((ROOT / "constraints.txt").read_text("utf-8")):
        sys.exit(f"{system}: add {' '.join(sorted(loose))} to constraints.txt")
    return f"{system}: {len(packages)} wheels"


if __name__ == "__main__":
    with ThreadPoolExecutor(4) as threads:
        for line in threads.map(check, SYSTEMS):
            print(line)
