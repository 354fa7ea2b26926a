"""A report as a file. Names come from imports, so none may be taken for a formula."""

import base64
import csv
import io
from typing import Literal

from reports.totals import Group, Row

Format = Literal["csv", "xlsx"]


def as_file(name: str, form: Format, group_by: Group, rows: list[Row]) -> dict[str, str]:
    write = _csv if form == "csv" else _xlsx
    content = write([group_by, "orders", "amount"], rows)
    return {"name": f"{name}-by-{group_by}.{form}", "base64": base64.b64encode(content).decode()}


def _csv(header: list[str], rows: list[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for row in rows:
        # CSV has no types: a leading apostrophe is what tells a spreadsheet that this is text.
        formula = row.key.lstrip().startswith(("=", "+", "-", "@"))
        writer.writerow([f"'{row.key}" if formula else row.key, row.orders, f"{row.amount:.2f}"])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _xlsx(header: list[str], rows: list[Row]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.append(header)
    for number, row in enumerate(rows, start=2):
        sheet.cell(number, 1, ILLEGAL_CHARACTERS_RE.sub(" ", row.key)).data_type = "s"
        sheet.cell(number, 2, row.orders)
        sheet.cell(number, 3, row.amount).number_format = "#,##0.00"
    sheet.column_dimensions["A"].width = 32
    sheet.column_dimensions["C"].width = 16
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
