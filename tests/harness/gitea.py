"""A real Gitea on loopback. It has GitHub's API for pull requests."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import requests

from .stopping import HANG_SECONDS
from .tools import installed

USER = "platform"
NOBODY = 65534
SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


class Gitea:
    def __init__(self):
        self._program = installed("gitea", "bin/gitea")

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp())
        # The checkout may lie where another user cannot look.
        self._program = shutil.copy(self._program, self._folder)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        (self._folder / "app.ini").write_text(SETTINGS.format(port=port))
        for path in (self._folder, *self._folder.iterdir()) if os.geteuid() == 0 else ():
            os.chown(path, NOBODY, NOBODY)
        self._run("migrate")
        account = ("--username", USER, "--password", "made-up-1234", "--email", "platform@example.com")
        self._run("admin", "user", "create", *account, "--must-change-password=false")
        self.token = self._run("admin", "user", "generate-access-token", "--username", USER, "--scopes", "all", "--raw")
        self._process = subprocess.Popen(**self._options("web"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            self.wait_for("/version")
        except BaseException:
            self.__exit__()
            raise
        return self

    def wait_for(self, path):
        """It also takes in a push only after it has answered it."""
        deadline = time.monotonic() + HANG_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(requests.RequestException):
                return self.call("GET", path)
            time.sleep(0.1)
        raise RuntimeError(f"Gitea does not answer {path}")

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def call(self, method, path, **body):
        headers = {"Authorization": f"Bearer {self.token}"}
        reply = requests.request(
            method, f"{self.url}/api/v1{path}", json=body or None, headers=headers, timeout=HANG_SECONDS
        )
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def _options(self, *arguments):
        return {
            "args": [self._program, "--work-path", self._folder, "--config", self._folder / "app.ini", *arguments],
            "env": {"PATH": os.environ["PATH"], "HOME": str(self._folder)},
            "cwd": self._folder,
            # Gitea is not meant to run as root, which CI is.
            "user": NOBODY if os.geteuid() == 0 else None,
        }

    def _run(self, *arguments):
        return subprocess.run(**self._options(*arguments), capture_output=True, text=True, check=True).stdout.strip()
