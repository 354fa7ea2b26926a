"""A table as a file. Its texts come from imports, so none may be taken for a formula."""

import base64
import csv
import io
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

Format = Literal["csv", "xlsx"]
Cell = str | int | Decimal
"""A `Decimal` is money."""
Cells = Sequence[Cell]


def as_file(name: str, form: Format, header: list[str], rows: Sequence[Cells]) -> dict[str, str]:
    content = (_csv if form == "csv" else _xlsx)(header, rows)
    return {"name": f"{name}.{form}", "base64": base64.b64encode(content).decode()}


def _csv(header: list[str], rows: Sequence[Cells]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([header, *(map(_csv_cell, row) for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _csv_cell(value: Cell) -> str:
    if isinstance(value, Decimal):
        return f"{value:.2f}"
    # CSV has no types: a leading apostrophe is what tells a spreadsheet that this is text.
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else str(value)


def _xlsx(header: list[str], rows: Sequence[Cells]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.append(header)
    for number, row in enumerate(rows, start=2):
        for column, value in enumerate(row, start=1):
            if isinstance(value, str):
                sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub(" ", value)).data_type = "s"
            elif isinstance(value, Decimal):
                sheet.cell(number, column, value).number_format = "#,##0.00"
            else:
                sheet.cell(number, column, value)
    for letter in "ABCDE"[: len(header)]:
        sheet.column_dimensions[letter].width = 32 if letter == "A" else 18
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
