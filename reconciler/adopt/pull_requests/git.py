"""Reads a commit and pushes new ones with git's plumbing. No hook or filter runs, and no local branch changes."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from reconciler.code.draft import EditedFile
from reconciler.code.repository import Committed, is_data, is_relevant
from reconciler.model import limits
from reconciler.model.errors import DeliveryError, InputError
from reconciler.model.shell import PROGRAM
from reconciler.model.text import shorten
from reconciler.reports.pull_request import TITLE
from reconciler.transport.files import TOOL_FOLDERS

_REMOTE = "origin"
_SECONDS = 300
_CREDENTIALS = re.compile(r"//[^/\s]*@")
_LINK = "120000"
# A commit of ours ends in this and its tree, which tells it from one that a person has added or amended.
_TRAILER = "Reconciler-Tree: "


class Git:
    """Reads commits from a clone's remote, and pushes branches to it."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._environment = {**environment, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        self._configure({"core.hooksPath": [os.devnull], "core.fsmonitor": ["false"]})
        self.top = folder
        try:
            self.top = Path(self._text("rev-parse", "--show-toplevel")).resolve()
            self.url = self._text("remote", "get-url", _REMOTE)
        except DeliveryError as error:
            raise InputError(f"{folder}: a pull request needs a git clone with a remote `{_REMOTE}`: {error}") from None
        self._modes: dict[Path, str] = {}

    def authorize(self, url: str, header: str) -> None:
        # The empty value drops a header that the pipeline's checkout has left; two would be refused.
        self._configure({f"http.{url}.extraHeader": ["", header], "http.followRedirects": ["false"]})

    def default_branch(self) -> str:
        head = self._text("ls-remote", "--symref", _REMOTE, "HEAD").split()
        if head[:1] != ["ref:"]:
            raise InputError(f"`{_REMOTE}` names no default branch: give --base")
        return head[1].removeprefix("refs/heads/")

    def branches(self, prefix: str) -> list[str]:
        listed = self._text("ls-remote", _REMOTE, f"refs/heads/{prefix}*").splitlines()
        return [line.partition("\trefs/heads/")[2] for line in listed]

    def fetch(self, branch: str) -> str | None:
        """Its commit, or None if the remote has no such branch."""
        ref = f"refs/heads/{branch}"
        listed = (line.split("\t") for line in self._text("ls-remote", _REMOTE, ref).splitlines())
        if (commit := next((each[0] for each in listed if each[-1] == ref), None)) is not None:
            self._run(
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-recurse-submodules",
                "--no-write-fetch-head",
                "--refmap=",
                _REMOTE,
                ref,
            )
        return commit

    def files(self, commit: str) -> Committed:
        """The relevant ones. A link is given as its target."""
        blobs = {}
        found: dict[Path, bytes | Path | Callable[[], bytes]] = {}
        for line in filter(None, self._run("ls-tree", "-r", "-l", "-z", commit).split(b"\0")):
            facts, _, name = os.fsdecode(line).partition("\t")
            mode, kind, blob, size = facts.split()
            if kind != "blob" or not TOOL_FOLDERS.isdisjoint(Path(name).parts):
                continue
            if is_data(name) and mode != _LINK and int(size) <= limits.CODE_FILE:
                found[self.top / name] = cache(partial(self._run, "cat-file", "blob", blob))
                self._modes[self.top / name] = mode
            elif is_relevant(Path(name).name) or (is_data(name) and mode == _LINK):
                if int(size) > limits.CODE_FILE:
                    raise InputError(f"{name}: {limits.too_large(limits.CODE_FILE)}")
                blobs[self.top / name], self._modes[self.top / name] = (blob, int(size)), mode
        data = self._run("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob, _ in blobs.values()).encode())
        end = -1
        for path, (_, length) in blobs.items():
            start = data.index(b"\n", end + 1) + 1
            content = data[start : (end := start + length)]
            is_link = self._modes[path] == _LINK
            found[path] = Path(os.path.normpath(path.parent / os.fsdecode(content))) if is_link else content
        return found

    def check_out(self, commit: str) -> None:
        """Only for a clone of our own, since it writes the work tree."""
        self._run("read-tree", "-u", "--reset", commit)

    def added_by(self, commit: str) -> list[bytes]:
        """The lines."""
        diff = self._run("diff-tree", "-p", "-U0", "--text", "--no-ext-diff", "--no-textconv", commit)
        return [line for line in diff.split(b"\n") if line.startswith(b"+")]

    def is_ours(self, commit: str) -> bool:
        """Just as we made it: nobody has added to it, or amended its files or its message."""
        shown = self._text("show", "--no-patch", "--no-show-signature", "--format=%T%n%B", commit)
        tree, _, message = shown.partition("\n")
        title, _, rest = message.partition("\n\n")
        return rest == f"{_TRAILER}{tree}" and TITLE.fullmatch(title) is not None

    def is_merged(self, commit: str, base: str) -> bool:
        return not self._text("rev-list", "--max-count=1", commit, f"^{base}")

    def push(self, branch: str, tip: str | None, base: str, files: Sequence[EditedFile], message: str) -> bool:
        """One commit on `base` takes the place of `tip`, if the branch is still there. False if it has these files."""
        tree = self._tree(base, files)
        if tip and self._text("rev-parse", f"{tip}^{{tree}}") == tree:
            return False
        if tip and not (self.is_ours(tip) or self.is_merged(tip, base)):
            raise DeliveryError(f"someone has committed to {branch}, so it was left alone. Merge and delete it first")
        text = f"{message}\n\n{_TRAILER}{tree}\n".encode()
        commit = self._run("commit-tree", tree, "-p", base, stdin=text, more=self._identity()).decode().strip()
        ref = f"refs/heads/{branch}"
        lease = f"--force-with-lease={ref}:{tip or ''}"
        try:
            self._run("push", "--quiet", "--no-verify", lease, _REMOTE, f"{commit}:{ref}")
        except DeliveryError as error:
            if "stale info" in str(error):
                raise DeliveryError(f"{branch} was changed meanwhile, so it was left alone. Run this again") from None
            raise
        return True

    def _tree(self, base: str, files: Sequence[EditedFile]) -> str:
        lines = []
        for file in files:
            blob = self._run("hash-object", "-w", "--no-filters", "--stdin", stdin=file.data).decode().strip()
            mode = self._modes.get(file.path, "100644") if file.lines else "0"
            lines.append(os.fsencode(f"{mode} {blob}\t{file.path.relative_to(self.top).as_posix()}\0"))
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
            self._run("read-tree", base, more=index)
            self._run("update-index", "-z", "--index-info", stdin=b"".join(lines), more=index)
            return self._run("write-tree", more=index).decode().strip()

    def _identity(self) -> dict[str, str]:
        """A pipeline seldom has one."""
        if self._text("config", "--default", "", "user.email"):
            return {}
        ours = {"NAME": PROGRAM, "EMAIL": f"{PROGRAM}@noreply.invalid"}
        names = {f"GIT_{who}_{part}": value for who in ("AUTHOR", "COMMITTER") for part, value in ours.items()}
        return {name: self._environment.get(name, value) for name, value in names.items()}

    def _configure(self, settings: Mapping[str, Sequence[str]]) -> None:
        """Through the environment, since other users can read a command line."""
        for key, value in ((key, value) for key, values in settings.items() for value in values):
            number = int(self._environment.get("GIT_CONFIG_COUNT") or 0)
            self._environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            self._environment["GIT_CONFIG_COUNT"] = str(number + 1)

    def _text(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments)).strip()

    def _run(self, *arguments: str, stdin: bytes = b"", more: Mapping[str, str] = {}) -> bytes:
        return _git(self.top, arguments, {**self._environment, **more}, stdin)


def start_clone(folder: Path, url: str, environment: Mapping[str, str]) -> None:
    """An empty one. `Git` fetches what it needs."""
    _git(folder, ("init", "--quiet", "--template="), environment)
    _git(folder, ("remote", "add", "--", _REMOTE, url), environment)


def _git(folder: Path, arguments: Sequence[str], environment: Mapping[str, str], stdin: bytes = b"") -> bytes:
    try:
        result = subprocess.run(
            ["git", "-C", folder, *arguments],
            input=stdin,
            capture_output=True,
            env=environment,
            timeout=_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise DeliveryError(f"git {arguments[0]}: {getattr(error, 'strerror', 'it did not finish')}") from None
    if result.returncode:
        said = _CREDENTIALS.sub("//", result.stderr.decode(errors="replace"))
        raise DeliveryError(f"git {arguments[0]} failed: {shorten(' '.join(said.split()), 400)}")
    return result.stdout
