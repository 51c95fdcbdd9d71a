"""Annotations and a job summary on GitHub Actions and Azure Pipelines."""

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from reconciler.model.findings import SourceLine
from reconciler.model.report import Report
from reconciler.model.text import one_line
from reconciler.reports.formats import render

# Both systems show only the first few annotations of a step.
_MOST_ANNOTATIONS = 50
_COMMAND = re.compile(r"##(?=(?:vso)?\[)", re.IGNORECASE)
_LINE_COMMAND = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
_GITHUB = str.maketrans({"%": "%25"})
_GITHUB_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})
_AZURE = str.maketrans({"%": "%AZP25"})
_AZURE_PROPERTY = str.maketrans({"%": "%AZP25", ";": "%3B", "]": "%5D"})


def safe_for_runner(text: str, *, is_json: bool = False) -> str:
    """Breaks up the workflow commands that a pipeline's runner would obey. A display name could hold one."""
    if not (_on_github() or _on_azure()):
        return text
    return _COMMAND.sub(r"#\\u0023", text) if is_json else without_commands(text)


def without_commands(text: str) -> str:
    return _LINE_COMMAND.sub(r"\1: ", _COMMAND.sub("# #", text))


def annotate(report: Report, *, to_stdout: bool) -> None:
    try:
        lines = _for_github(report) if _on_github() else _for_azure(report) if _on_azure() else iter(())
        for line in lines:
            click.echo(line, err=not to_stdout)
    except OSError as error:
        click.echo(f"Warning: the job summary could not be written: {error.strerror}", err=True)


def _on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _on_azure() -> bool:
    return os.environ.get("TF_BUILD", "").lower() == "true"


def _for_github(report: Report) -> Iterator[str]:
    for level, title, message, source in _annotations(report):
        properties = {"title": title} | ({"file": source.file, "line": str(source.line)} if source else {})
        listed = ",".join(f"{name}={_escaped(value, _GITHUB_PROPERTY)}" for name, value in properties.items())
        yield f"::{level} {listed}::{_escaped(message, _GITHUB)}"
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as summary:
            summary.write(render(report, "markdown"))


def _for_azure(report: Report) -> Iterator[str]:
    for level, title, message, source in _annotations(report):
        properties = {"type": level} | ({"sourcepath": source.file, "linenumber": str(source.line)} if source else {})
        listed = "".join(f"{name}={_escaped(value, _AZURE_PROPERTY)};" for name, value in properties.items())
        yield f"##vso[task.logissue {listed}]{_escaped(f'{title}: {message}', _AZURE)}"
    # The file's name becomes the heading of the summary.
    path = Path(tempfile.mkdtemp(dir=os.environ.get("AGENT_TEMPDIRECTORY"))) / "rbac-reconciler.md"
    path.write_text(render(report, "markdown"), encoding="utf-8")
    yield f"##vso[task.uploadsummary]{path}"


def _annotations(report: Report) -> Iterator[tuple[str, str, str, SourceLine | None]]:
    for gap in report.gaps[:_MOST_ANNOTATIONS]:
        yield "warning", "incomplete results", str(gap), None
    for each in report.taken_away[:_MOST_ANNOTATIONS]:
        yield "warning", "access taken away", str(each), None
    for finding in report.new_findings[:_MOST_ANNOTATIONS]:
        import_id = f" Import id: {finding.import_id}" if finding.import_id else ""
        message = f"{finding.headline}. {finding.reason} {finding.fix.summary}{import_id}"
        yield "error" if finding.certain else "warning", finding.kind, message, finding.source


def _escaped(text: str, table: dict[int, str]) -> str:
    return safe_for_runner(one_line(text)).translate(table)
