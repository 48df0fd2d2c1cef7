"""The files of infra/, by their linters and schemas. test_cluster.py runs their commands."""

import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import builders
import kubernetes_validate
import pytest
import yaml

from voxveil.cli.parser import parse

INFRA, BIN = Path(__file__).parents[1] / "infra", Path(sys.executable).parent
SERVICES = yaml.safe_load((INFRA / "compose.yaml").read_text())["services"]
RESOURCES = [
    resource
    for path in sorted(INFRA.glob("kubernetes/*.yaml"))
    for resource in yaml.safe_load_all(path.read_text())
]


def pods(tree):
    if isinstance(tree, dict) and "containers" in tree:
        yield tree
    elif isinstance(tree, dict | list):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from pods(branch)


def test_the_image_and_the_compose_file_pass_their_linters():
    subprocess.run([BIN / "hadolint", INFRA / "Dockerfile"], check=True)
    schema = "--builtin-schema=vendor.compose-spec"
    subprocess.run([BIN / "check-jsonschema", schema, INFRA / "compose.yaml"], check=True)


def test_the_manifests_fit_kubernetes_schemas_and_run_as_the_images_own_user():
    (user,) = re.findall(r"^USER (\d+)$", (INFRA / "Dockerfile").read_text(), re.MULTILINE)
    assert int(user)
    for resource in (own for own in RESOURCES if own["kind"] != "RayJob"):
        kubernetes_validate.validate(resource, kubernetes_validate.utils.latest_version(), True)
    for pod in pods(RESOURCES):  # KubeRay's too, whose own schema no package holds
        alone = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": pod}
        kubernetes_validate.validate(alone, kubernetes_validate.utils.latest_version(), True)
        assert pod["securityContext"]["runAsUser"] == int(user)
        assert {own["image"] for own in pod["containers"]} == {f"voxveil:{version('voxveil')}"}


def test_every_command_is_voxveils_or_one_that_the_cluster_tests_run():
    composed = [shlex.split(service["command"]) for service in SERVICES.values()]
    listed = [
        own["command"] for pod in pods(RESOURCES) for own in pod["containers"] if "command" in own
    ]
    listed += [
        shlex.split(own["spec"]["entrypoint"]) for own in RESOURCES if own["kind"] == "RayJob"
    ]
    assert len(listed) == 5
    for command in listed + composed:
        if command[0] == "voxveil":
            assert not parse(command[1:])["beam_options"]
        else:
            assert command in composed


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_timer_and_its_service_load_and_its_command_runs(tmp_path):
    for path in (INFRA / "systemd").iterdir():
        text = path.read_text().replace("/opt/voxveil/bin", str(BIN))
        (tmp_path / path.name).write_text(text.replace("/etc/voxveil", str(tmp_path)))
    units = sorted(tmp_path.iterdir())
    check = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (check.returncode, "voxveil" in check.stderr) == (0, False), check.stderr

    builders.folders(tmp_path / "corpus")
    (tmp_path / "key").write_text("07" * 32)
    (tmp_path / "release.yaml").write_text("{command: ingest, corpus: corpus, work: work}")
    (command,) = re.findall("ExecStart=(.*)", units[0].read_text().replace("%d", str(tmp_path)))
    assert "Usable: 6 of 6" in subprocess.check_output(shlex.split(command), text=True)
