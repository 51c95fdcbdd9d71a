"""Builds the zip to publish. It holds no dependencies: Azure installs those in a remote build."""

import argparse
import hashlib
import sys
import zipfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
DEFAULT_ZIP = REPOSITORY / "dist" / "rbac-reconciler.zip"
BUILD_ID = "build-id"
LOCK = "requirements.lock"
# The rest of the `buckets` extra is for AWS profiles, which an app does not have.
FOR_BUCKETS = "obstore"

_TOP_LEVEL = ("function_app.py", "host.json")
_COMMAND_LINE_ONLY = ("adopt", "cli", "code", "example", "__main__.py", "reports/workbook.py", "setup/example.py")


def build(target: Path, root: Path = REPOSITORY, *, buckets: bool = False) -> list[str]:
    """Returns the names written. The same sources give the same bytes."""
    contents = {path.relative_to(root).as_posix(): path.read_bytes() for path in _files(root)}
    contents["requirements.txt"] = _pins(root, buckets=buckets)
    contents[BUILD_ID] = _digest(contents).encode()
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w") as archive:
        for name in sorted(contents):
            entry = zipfile.ZipInfo(name)
            # A Unix mode even when built on Windows, so that the Linux host can read every file.
            entry.create_system = 3
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, contents[name], zipfile.ZIP_DEFLATED)
    return sorted(contents)


def _pins(root: Path, *, buckets: bool) -> bytes:
    """The remote build installs requirements.txt, so the lock goes by that name."""
    lines = (root / LOCK).read_text(encoding="utf-8").splitlines()
    return "".join(f"{line}\n" for line in lines if buckets or not line.startswith(f"{FOR_BUCKETS}==")).encode()


def _digest(contents: dict[str, bytes]) -> str:
    """Tells a deployment that the new code is the one that answers."""
    listing = "".join(f"{hashlib.sha256(contents[name]).hexdigest()}  {name}\n" for name in sorted(contents))
    return hashlib.sha256(listing.encode()).hexdigest()


def _files(root: Path) -> list[Path]:
    package = root / "reconciler"
    inside = [path for path in package.rglob("*") if path.is_file() and _runs(path.relative_to(package))]
    return [root / name for name in _TOP_LEVEL] + inside


def _runs(path: Path) -> bool:
    if any(map(path.is_relative_to, _COMMAND_LINE_ONLY)):
        return False
    if any(part.startswith((".", "__pycache__")) for part in path.parts):
        return False
    return path.suffix == ".py" or "templates" in path.parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", type=Path, default=DEFAULT_ZIP, help="default: dist/rbac-reconciler.zip")
    parser.add_argument("--buckets", action="store_true", help="also install what s3:// and gs:// sources need")
    options = parser.parse_args()
    target = options.target
    try:
        names = build(target, buckets=options.buckets)
    except OSError as error:
        sys.exit(f"The zip was not built: {error}")
    print(f"{target}: {len(names)} files")


if __name__ == "__main__":
    main()
