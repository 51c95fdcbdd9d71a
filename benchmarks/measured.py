"""Runs a module in a process of its own, and measures it. Peak memory is read from /proc, so this needs Linux."""

import atexit
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

_STATE_DOWNLOAD = re.compile(rb"GET \S+\.tfstate[ ?]")


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    state_downloads: int
    output: str


def measure(module: str, *arguments: str | Path, environment: Mapping[str, str] | None = None) -> Measurement:
    with tempfile.NamedTemporaryFile() as result, tempfile.TemporaryFile("w+") as output:
        command = [sys.executable, "-m", "benchmarks.measured", result.name, module, *map(str, arguments)]
        own = {
            name: value for name, value in os.environ.items() if not name.startswith(("RECONCILER_", "ARM_", "AZURE_"))
        } | {"RECONCILER_FIND_CONFIG": "false"}
        started = time.perf_counter()
        code = subprocess.run(command, env=own | dict(environment or {}), stdout=output, check=False).returncode
        seconds = time.perf_counter() - started
        output.seek(0)
        if code not in (0, 1):
            raise RuntimeError(f"{module} exited with {code}")
        megabytes, downloads = json.load(result)
        return Measurement(seconds, megabytes, downloads, output.read())


def _run(result: str, module: str, *arguments: str) -> None:
    downloads = []

    # An audit hook would do this too, and costs a scan 4% of its time.
    def count_downloads() -> None:
        from http.client import HTTPConnection

        send = HTTPConnection.send

        def counted(connection: HTTPConnection, data: Any) -> None:
            if isinstance(data, bytes) and _STATE_DOWNLOAD.match(data):
                downloads.append(1)
            send(connection, data)

        HTTPConnection.send = counted  # type: ignore[assignment, method-assign]

    def report() -> None:
        # getrusage would include the memory of the parent, which holds the stand-in.
        peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        Path(result).write_text(json.dumps([int(peak) * 1024 / 1e6, len(downloads)]))

    if "IDENTITY_ENDPOINT" in os.environ:
        count_downloads()
    atexit.register(report)
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    _run(*sys.argv[1:])
