"""Spreadsheets as they are shown, and tables whose meaning a PDF or a Word file has lost."""

import zipfile
from concurrent.futures import ThreadPoolExecutor

import docx
import openpyxl
import pytest
import xlwt
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font
from reportlab.pdfgen.canvas import Canvas

from data_prep import reading
from data_prep.common.errors import UserError
from data_prep.options import TextOptions
from data_prep.tables.number_formats import shown

ROWS = [
    ["Land", "Town", "Tax", "Zip"],
    ["Norway", "Oslo", 0.15, 501],
    [None, "Bergen", 0.2, 5003],
    ["Peru", "Hidden", 0.1, 1],
    ["Peru", "Struck", 0.1, 1],
]
CODES = "General", "General", "0%", "00000"


def lines(file):
    return reading.read(str(file), TextOptions(document="file")).documents[0].text.split("\n")


def save_xlsx(file):
    sheet = openpyxl.Workbook().active
    for row in ROWS:
        sheet.append(row)
        for cell, code in zip(sheet[sheet.max_row], CODES, strict=True):
            cell.number_format, cell.font = code, Font(strike=cell.value == "Struck")
    sheet.merge_cells("A2:A3")
    sheet.row_dimensions[4].hidden = True
    sheet.parent.save(file)


def save_xls(file):
    sheet = (book := xlwt.Workbook()).add_sheet("Sheet", cell_overwrite_ok=True)
    for at, row in enumerate(ROWS):
        for column, value in enumerate(row):
            font = "font: struck_out on" * (value == "Struck")
            sheet.write(at, column, value, xlwt.easyxf(font, CODES[column]))
    sheet.write_merge(1, 2, 0, 0, "Norway")
    sheet.row(3).hidden = True
    book.save(file)


def save_ods(file):
    def cell(value, code):
        text = shown(value, code) if value else ""
        more = {"Norway": 'number-rows-spanned="2"', "Struck": 'style-name="s"'}.get(value, "")
        return f"<table-cell {more}><p>{text}</p></table-cell>"

    rows = (
        f"<table-row visibility='{'collapse' if 'Hidden' in row else 'visible'}'>"
        f"{''.join(map(cell, row, CODES))}</table-row>"
        for row in ROWS
    )
    style = '<style name="s"><text-properties text-line-through-style="solid"/></style>'
    rest = '<table-row number-rows-repeated="1048000"><table-cell/></table-row>'
    with zipfile.ZipFile(file, "w") as package:
        package.writestr("content.xml", f"<d>{style}<table>{''.join(rows)}{rest}</table></d>")


@pytest.mark.parametrize("save", [save_xlsx, save_xls, save_ods])
def test_a_sheet_is_read_as_it_is_shown(tmp_path, save):
    save(file := tmp_path / f"a.{save.__name__[5:]}")
    assert lines(file) == [
        "Land: Norway; Town: Oslo; Tax: 15%; Zip: 00501",
        "Land: Norway; Town: Bergen; Tax: 20%; Zip: 05003",
    ]


def test_merged_headings_exponents_and_formulas_without_a_value(tmp_path):
    sheet = openpyxl.Workbook().active
    million = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"))
    for row in ["Town", "Sales", None, "Sum"], [None, "May", "June"], ["Oslo", million, 2, "=1+1"]:
        sheet.append(row)
    for area in "A1:A2", "B1:C1", "D1:D2":
        sheet.merge_cells(area)
    sheet.parent.save(tmp_path / "a.xlsx")
    assert lines(tmp_path / "a.xlsx") == ["Town: Oslo; Sales, May: 10⁶; Sales, June: 2"]
    sheet["ZZ1000000"] = "x"
    sheet.parent.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match="stray cell"):
        lines(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("value", "code", "expected"),
    [
        (3.14159, "0.00", "3.14159"),
        (1200, "#,##0", "1200"),
        (0.125, "0.0%", "12.5%"),
        (5, '0" mg"', "5 mg"),
        (-3, "_($* #,##0.00_);_($* (#,##0.00)", "-$3"),
        (12, "[$€-407] #,##0", "€ 12"),
        (5e6, '0.0,,"M"', "5M"),
        (5551234, "000-0000", "555-1234"),
        (-5, '0" profit";0" loss"', "5 loss"),
        (-0.05, "▲0%;▼0%", "▼5%"),
        (-3, '"+"0;"-"0', "-3"),
        (0, '"Yes";"Yes";"No"', "No"),
        (5, ";;;", ""),
        (0.25, "?/8", "0.25"),
        (1500, "0.00E+00", "1500"),
    ],
)
def test_a_format_adds_its_meaning_and_never_rounds(value, code, expected):
    assert shown(value, code) == expected


def test_word_tables_of_tabs_or_within_tables_are_left_out(tmp_path):
    document = docx.Document()
    for text in "Drug\tDay\tNight", "Aspirin\t\t100", "It is safe.", "1.\tTake it.", "2.\tRest.":
        document.add_paragraph(text)
    outer = document.add_table(2, 2)
    outer.cell(1, 0).text = "Oslo"
    outer.cell(1, 1).add_table(1, 1).cell(0, 0).text = "41"
    document.save(tmp_path / "a.docx")
    assert lines(tmp_path / "a.docx") == ["It is safe.", "1. Take it.", "2. Rest."]


def test_a_pdf_loses_its_clipped_text_and_a_table_drawn_by_column_in_any_thread(tmp_path):
    page = Canvas(str(tmp_path / "a.pdf"))
    page.drawString(72, 760, "Kelbrin was founded in 1941.")
    for x, column in (72, "Town Oslo Lima"), (250, "Land Norway Peru"):
        for row, text in enumerate(column.split()):
            page.drawString(x, 700 - 14 * row, text)
    (corner := page.beginPath()).rect(0, 0, 9, 9)
    page.clipPath(corner, stroke=0)
    page.drawString(72, 500, "Kelbrin closed in 1999.")
    page.save()
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lines, [tmp_path / "a.pdf"] * 24))
    assert found == [["Kelbrin was founded in 1941."]] * 24


def test_a_huge_markdown_table_is_refused_before_it_is_parsed(tmp_path):
    (tmp_path / "a.md").write_text("|a|b|\n|-|-|\n" + "|1|2|\n" * 200_000)
    with pytest.raises(UserError, match="lines and table cells"):
        lines(tmp_path / "a.md")
