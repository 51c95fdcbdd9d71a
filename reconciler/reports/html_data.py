"""JSON for the page's script: tables in a packed form."""

import json
from collections.abc import Iterable, Mapping, Sequence

from reconciler.model.text import one_line

Value = str | bool | Sequence["Value"] | None
_Packed = int | bool | list["_Packed"] | None


def table_json(rows: Iterable[Mapping[str, Value]], total: int) -> str:
    """Packs rows for the script. Texts repeat, so each is stored once and rows hold its position in `texts`."""
    positions: dict[str, int] = {}

    def pack(value: Value) -> _Packed:
        if isinstance(value, str):
            return positions.setdefault(value, len(positions))
        if value is None or isinstance(value, bool):
            return value
        return [pack(item) for item in value]

    columns, packed = list[str](), []
    for row in rows:
        columns = columns or list(row)
        packed.append(list(map(pack, row.values())))
    texts = list(map(_printable_lines, positions))
    return script_json({"columns": columns, "texts": texts, "rows": packed, "total": total})


def script_json(data: object) -> str:
    # Without "<", no text can end the script element or open a comment in it.
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _printable_lines(text: str) -> str:
    return "\n".join(map(one_line, text.replace("\r\n", "\n").split("\n")))
