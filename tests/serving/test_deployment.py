"""What can be checked of the image and manifests without Docker or a cluster."""

import json
import os
import re
import subprocess
import sys
import tomllib
from importlib.metadata import requires

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from semcsi_console.commands.serve import serve
from stand_ins import stand_in
from support import ROOT


def test_the_health_check_asks_the_service_and_not_a_proxy(urls):
    dockerfile = (ROOT / "Dockerfile").read_text("utf-8").replace("\\\n", "")
    _, *arguments = json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", dockerfile, re.MULTILINE)[1])

    def healthy(url, proxy):
        variables = {"SEMCSI_PORT": url.rpartition(":")[2], "http_proxy": proxy, "no_proxy": ""}
        check = [sys.executable, *arguments]
        return not subprocess.run(check, env=os.environ | variables, capture_output=True).returncode

    with stand_in(lambda *_: (503, {}, b"")) as broken:
        assert healthy(urls[0], proxy=broken)
        assert not healthy(broken, proxy=urls[0])


def test_the_constraints_pin_all_that_the_image_installs():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pinned = {canonicalize_name(line.partition("==")[0]) for line in lines if "==" in line}
    pending = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    needed = set()
    while pending:
        wanted = Requirement(pending.pop())
        if wanted.name not in needed and (not wanted.marker or wanted.marker.evaluate()):
            needed.add(wanted.name)
            pending += requires(wanted.name) or []
    assert set(map(canonicalize_name, needed)) - pinned == set()


def test_pods_can_write_to_tmp_and_set_only_options_that_exist():
    manifests = yaml.safe_load_all((ROOT / "deploy/service/service.yaml").read_text("utf-8"))
    pod = next(manifests)["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    writable = {volume["name"] for volume in pod["volumes"] if "emptyDir" in volume}
    assert [m["mountPath"] for m in container["volumeMounts"] if m["name"] in writable] == ["/tmp"]
    variables = {variable["name"] for variable in container["env"]}
    assert "SEMCSI_CONNECTION_AGE" in variables <= {option.envvar for option in serve.params}
