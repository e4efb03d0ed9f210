"""What the user can say about a file. `--help` imports this, so it imports nothing heavy."""

from dataclasses import dataclass
from typing import Annotated, Literal

from typer import Option


@dataclass(frozen=True)
class FileFormat:
    separator: Annotated[
        str | None, Option(help="One character, or 'tab'. By default , ; tab or |.")
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, where the numbers leave doubt.")
    ] = None
    date_format: Annotated[
        str | None, Option(help="Such as %d/%m/%Y, where the dates leave doubt.")
    ] = None
    encoding: Annotated[str, Option(help="Such as cp1252 or utf-16.")] = "utf-8"
    skip_rows: Annotated[int, Option(min=0, help="Lines above the column names.")] = 0
    skip_footer: Annotated[
        int | None, Option(min=0, help="Rows below the data, such as totals.")
    ] = None
    missing: Annotated[
        list[str] | None, Option(help="Another word or number for missing. Repeatable.")
    ] = None
    not_missing: Annotated[
        list[str] | None, Option(help="A word such as NA that is a real value. Repeatable.")
    ] = None
    numeric: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Numbers, despite leading zeros or a unit. Repeatable."),
    ] = None
