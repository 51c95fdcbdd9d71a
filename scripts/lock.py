"""Pins the newest dependencies that requirements.txt allows, for every Python that the app can be deployed on."""

import subprocess
import sys
import tomllib

from build_zip import FOR_BUCKETS, LOCK, REPOSITORY

_COMMAND_LINE_ONLY = "openpyxl"
_HEADER = "# What the deployed app installs. Written by `python3 scripts/dev.py lock`.\n"


def main() -> None:
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = (REPOSITORY / "requirements.txt").read_text(encoding="utf-8").splitlines()
    wanted = [each for each in wanted if not each.startswith(_COMMAND_LINE_ONLY)]
    wanted += [each for each in project["optional-dependencies"]["buckets"] if each.startswith(FOR_BUCKETS)]
    oldest = project["requires-python"].removeprefix(">=")
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--universal", "--python-version", oldest]
    # Wheels only, so that the remote build compiles nothing.
    command += ["--only-binary", ":all:", "--no-header", "--no-annotate", "--no-python-downloads", "--refresh"]
    done = subprocess.run(command, input="\n".join(wanted), stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode:
        sys.exit(f"{LOCK} is unchanged.")
    (REPOSITORY / LOCK).write_text(_HEADER + done.stdout, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
