"""`-o` on a Terraform file. Once applied, a block is all that keeps its grant from being destroyed."""

from pathlib import Path

from reconciler.model import limits
from reconciler.model.errors import InputError
from reconciler.model.report import Report
from reconciler.model.text import counted
from reconciler.reports.hcl import additions_to, has_blocks
from reconciler.transport.files import read_input


def blocks_in(path: str, output_format: str) -> str | None:
    """The file's text, if it has blocks. A state that we cannot see may hold any of them, so all are kept."""
    file = Path(path)
    if not file.is_file() or (output_format != "hcl" and file.suffix.lower() not in (".tf", ".tofu")):
        return None
    text = read_input(path, limits.STATE).decode(errors="replace")
    if not has_blocks(text):
        return None
    if output_format != "hcl":
        raise InputError(f"{path} has Terraform blocks, and was left as it is. To add to it, give --format hcl.")
    return text


def add_to(path: str, existing: str, report: Report) -> str:
    """Says what was done."""
    additions = additions_to(existing, report)
    if additions:
        with Path(path).open("ab") as file:
            file.write("".join(f"\n{text}\n" for text in additions).encode())
    return f"{path} keeps the blocks that it had, and gained {counted(len(additions), 'finding')}."
