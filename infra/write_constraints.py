"""Regenerate constraints.txt from pip's resolution of `.[dev]`. Nothing is installed."""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONSTRAINTS_PATH = ROOT / "constraints.txt"
HEADER = """\
# Every package that CI installs, at the version that it tests. `make constraints` writes this file.
# Users may install any versions that pyproject.toml allows.
"""


def resolve_versions(upgrade: bool) -> dict[str, str]:
    """Return the version of each dependency by normalized name. Pins hold unless `upgrade`."""
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--ignore-installed", "--quiet"]
    command += [] if upgrade else ["--constraint", str(CONSTRAINTS_PATH)]
    report = subprocess.run(
        [*command, "--report", "-", ".[dev]"], cwd=ROOT, check=True, stdout=subprocess.PIPE
    ).stdout
    return {
        re.sub(r"[-_.]+", "-", item["metadata"]["name"]).lower(): item["metadata"]["version"]
        for item in json.loads(report)["install"]
        if not item["is_direct"]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upgrade", action="store_true", help="take the newest allowed versions")
    versions = resolve_versions(parser.parse_args().upgrade)
    pins = "".join(f"{name}=={versions[name]}\n" for name in sorted(versions))
    CONSTRAINTS_PATH.write_text(HEADER + pins, encoding="utf-8")


if __name__ == "__main__":
    main()
