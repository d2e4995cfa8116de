"""Writes the workbook beside this file. It needs openpyxl, which the tests do not."""

from datetime import date
from pathlib import Path

from openpyxl import Workbook

book = Workbook()
rows = [
    ["Rents in spring"],
    [],
    ["District", "Area", "Since", "Rent"],
    ["Köln", 1.125, date(2024, 3, 1), 900],
    [],
    ['The "old" town, north', None, date(2023, 12, 31), 1250.5],
]
book.active.append(["See the next sheet"])
sheet = book.create_sheet("Flats")
for row in rows:
    sheet.append(row)
book.save(Path(__file__).with_name("flats.xlsx"))
