"""Generates a large estate, and prints each measure as a row of a Markdown table."""

import argparse
import compileall
import os
import platform
import tempfile
from itertools import chain
from pathlib import Path

from benchmarks import adopting, depth, estate, events, explaining, from_files, growth, through_loopback

_PARTS = ("files", "access", "depth", "loopback", "events", "growth", "findings", "adopt", "explain")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("--subscriptions", type=int, default=500, help="at least 10")
    parser.add_argument("--rounds", type=int, default=3, help="of each short measure and its baseline")
    parser.add_argument("--only", choices=_PARTS, nargs="+", default=_PARTS)
    options = parser.parse_args()
    count, rounds = max(options.subscriptions, 10), options.rounds
    # An installed package has its bytecode, and so have the SDKs that it is compared with.
    compileall.compile_dir("reconciler", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        whole, tenth = scratch / "whole", scratch / "tenth"
        print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores.")
        if {"files", "access", "loopback", "events"} & set(options.only):
            estate.write_files(whole, count)
            estate.write_files(tenth, count // 10)
            size = sum(path.stat().st_size for path in (whole / "states").iterdir())
            assignments = count * estate.ASSIGNMENTS_PER_SUBSCRIPTION
            print(f"{count} subscriptions, {assignments:,} assignments, {2 * count:,} states of {size / 1e9:.2f} GB.")
        print("\n| Measure | Result |\n|---|---|", flush=True)
        parts = {
            "files": chain(from_files.scans(whole, tenth, count, rounds), from_files.start_up()),
            "access": from_files.access(whole, count, rounds),
            "depth": depth.small_subscriptions(scratch / "depth", rounds),
            "loopback": through_loopback.scans(whole, tenth, scratch, count),
            "events": events.alerts(whole, scratch / "events", count),
            "growth": growth.shapes(scratch / "growth", rounds),
            "findings": growth.many_findings(scratch / "findings"),
            "adopt": adopting.adoption(scratch / "adopt", 2 * count // 5, rounds),
            "explain": explaining.long_logs(scratch, 100),
        }
        for name, result in chain.from_iterable(rows for part, rows in parts.items() if part in options.only):
            print(f"| {name} | {result} |", flush=True)


main()
