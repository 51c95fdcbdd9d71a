"""Sets up whatever a task needs, in .venv, node_modules and .tools, and runs it.

python3 scripts/dev.py example     scan the bundled estate into the folder .example-store
python3 scripts/dev.py test        run the tests, with --all the slow ones too; further arguments go to pytest
python3 scripts/dev.py quick       run only the tests that start no server or browser
python3 scripts/dev.py lint        ruff, mypy and import-linter
python3 scripts/dev.py docs        write docs/commands.md from the commands' help
python3 scripts/dev.py lock        pin the newest dependencies for the deployed app, in requirements.lock
python3 scripts/dev.py benchmark   measure a large estate; further arguments go to the benchmark
python3 scripts/dev.py azure       check the product in your subscription: --subscription ID. It asks first
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
AZURE_CLI = "azure-cli==2.91.*"
# Each is a conda-forge environment in .tools. Tests that need one skip, with a reason, where it is missing.
DEFAULT_TOOLS = {"azurerm4": ["terraform=1.15", "opentofu", "tflint", "terraform-provider-azurerm=4.74.0"]}
SLOW_TESTS_TOOLS = {
    "azurerm3": ["terraform-provider-azurerm=3.62.1"],
    "azuread": ["terraform-provider-azuread=3.8.0", "terragrunt=1.0"],
    "gitea": ["gitea", "actionlint"],
    **{f"python3{minor}": [f"python=3.{minor}", "pip"] for minor in (11, 12, 13, 14)},
}


def run(*command: str | Path) -> None:
    if code := subprocess.run(command, cwd=ROOT, check=False).returncode:
        sys.exit(code)


def hand_over(program: Path, *arguments: str) -> None:
    """For a program that cleans up after Ctrl-C or SIGTERM. `run` would kill it a moment into that."""
    if os.name == "nt":
        signal.signal(signal.SIGINT, lambda *_: None)
        run(program, *arguments)
    else:
        os.chdir(ROOT)
        os.execv(program, [str(program), *arguments])


def install_python_packages(extra: str) -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.txt"))
    installed = VENV / f"installed-{hashlib.sha256(wanted + extra.encode()).hexdigest()[:12]}"
    if not installed.exists():
        print("Installing into .venv", file=sys.stderr)
        run(sys.executable, "-m", "venv", VENV)
        run(BIN / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--editable", f".{extra}")
        installed.touch()


def install_azure_cli() -> None:
    """In an environment of its own, because it pins other versions of the Azure SDKs."""
    prefix = ROOT / ".tools" / "azure-cli"
    if not (prefix / BIN.name / "az").exists():
        print("Installing the Azure CLI into .tools", file=sys.stderr)
        run(sys.executable, "-m", "venv", "--without-pip", prefix)
        install = ["--python", prefix, "install", "--quiet", "--disable-pip-version-check", "--no-compile", AZURE_CLI]
        run(BIN / "python", "-m", "pip", *map(str, install))


def install_from_conda(environments: dict[str, list[str]]) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    for name, packages in environments.items():
        prefix = ROOT / ".tools" / name
        if conda and not prefix.exists():
            print(f"Installing {' '.join(packages)} into .tools", file=sys.stderr)
            command = [conda, "create", "-y", "-q", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
            is_whole = False
            try:
                is_whole = subprocess.run([*command, *packages], check=False).returncode == 0
            finally:
                if not is_whole:
                    shutil.rmtree(prefix, ignore_errors=True)
                    print("That could not be installed; tests that need it will skip", file=sys.stderr)


def install_test_tools() -> None:
    if not shutil.which("npm"):
        sys.exit("The tests need Node.js 20 or later: they install Azurite with npm.")
    install_python_packages("[dev]")
    install_from_conda(DEFAULT_TOOLS)


def test(*arguments: str) -> None:
    install_test_tools()
    if "--all" in arguments:
        install_azure_cli()
        install_from_conda(SLOW_TESTS_TOOLS)
        chosen = [each for each in arguments if each != "--all"]
    else:
        chosen = ["-m", "not slow", *arguments]
    # With it, each of the many processes that the tests start would compile its modules again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # Much of the time goes on waiting for other programs, so more workers than cores pay off.
    hand_over(BIN / "python", "-m", "pytest", "--numprocesses=3", "--dist=worksteal", *chosen)


def main(task: str = "", *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("This needs Python 3.11 or later.")
    # As an exception, so that `run` ends the program that it is waiting for.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if task == "example":
        install_python_packages("[adopt]")
        run(BIN / "rbac-reconciler", "example", "--store", ".example-store", "--fail-on", "none", *arguments)
    elif task == "test":
        test(*arguments)
    elif task == "quick":
        install_python_packages("[dev]")
        hand_over(BIN / "python", "-m", "pytest", "-m", "not slow", "--no-servers", *arguments)
    elif task == "lint":
        install_python_packages("[dev]")
        for tool, *options in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]):
            run(BIN / tool, *options)
    elif task == "docs":
        install_python_packages("[dev]")
        run(BIN / "python", "-m", "scripts.command_reference")
    elif task == "lock":
        install_python_packages("[dev]")
        run(BIN / "python", ROOT / "scripts" / "lock.py")
    elif task == "benchmark":
        install_test_tools()
        install_azure_cli()
        run(BIN / "python", "-m", "benchmarks", *arguments)
    elif task == "azure":
        install_python_packages("")
        hand_over(BIN / "python", "-m", "tests.contract", *arguments)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
