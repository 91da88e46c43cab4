"""Excel and OpenDocument workbooks. A sheet is held in memory: calamine cannot read part of one."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import cast

import pyarrow as pa
import python_calamine as calamine

from pusu.cells.numbers import STORED, NumberStyle
from pusu.errors import PusuError, listing, suggest
from pusu.io.files.base import Chunk, FileSource
from pusu.io.files.layout import SAMPLE_ROWS, filled, find_footer, find_layout, footer_notes, named_row
from pusu.io.files.number_formats import (
    CellFormats,
    UnreadableFormatsError,
    is_percent,
    is_zero_padded,
    read_number_formats,
    zero_padded,
)
from pusu.io.files.panics import Panic, quiet_panics
from pusu.io.files.paths import File
from pusu.io.source import CHUNK_BYTES, ReadOptions, normalize_name
from pusu.runtime.arrow import array, as_text, common_type, type_of
from pusu.wording import option

_UNPACKED_BYTES = 2**30
_SHEET_CELLS = 50_000_000


class Workbook(FileSource):
    """One sheet of a workbook, as a table.

    A cell that shows 25% holds 0.25. A column of only such cells, and empty ones, stays as it is stored.
    Among other numbers or text, they become text, "25%". The column's style says which happened.

    A cell that shows 01234 holds 1234. It is a code, such as a ZIP code, and becomes the text that it shows.
    """

    def __init__(self, file: File, options: ReadOptions) -> None:
        sheet, notes = _open_sheet(file, options)
        name = f"{file.name}, sheet {sheet.name!r}"
        rows = _rows(sheet, name)
        formats, format_notes = _number_formats(file, sheet.name)
        notes += format_notes
        _fill_merged(sheet, rows, formats)
        _pad_with_zeros(rows, formats)
        margin = sheet.start[1] if sheet.start else 0
        rows = [row[margin:] for row in rows] if margin else rows
        layout = find_layout(_texts(rows[:SAMPLE_ROWS]), options, name, lambda row: f"row {row + 1:,}")
        notes += layout.notes

        tail = _texts(rows[max(layout.start, len(rows) - SAMPLE_ROWS) :])
        footer = tail[find_footer(tail, layout.width) :]
        notes += footer_notes(footer)
        body = range(layout.start, len(rows) - len(footer))
        self._rows = [index for index in body if not _is_filler(rows[index], layout.header)]
        if len(self._rows) < len(body):
            notes.append("Skipped rows that are empty or repeat the header.")

        cells = [[rows[index][at] for index in self._rows] for at in range(layout.width)]
        # The whole sheet is at hand, so a nameless column with any value in it can be kept.
        names = {at: key for key, at in layout.columns.items()}
        for at, values in enumerate(cells):
            if at not in names and any(value is not None for value in values):
                names[at] = f"column {at + 1}" if layout.header else str(at + 1)
        places = sorted(names)

        styles: dict[str, NumberStyle] = {}
        for at in places:
            percentages = _find_percentages(cells[at], self._rows, formats.get(margin + at, {}))
            if percentages and len(percentages) == len(cells[at]) - cells[at].count(None):
                styles[names[at]] = STORED._replace(percent="stored")
            elif percentages:
                styles[names[at]] = STORED._replace(percent="spelt")
                for position in percentages:
                    cells[at][position] = _percent_text(cells[at][position])
            elif any(type(cell) is float and not cell.is_integer() for cell in cells[at]):
                styles[names[at]] = STORED
        self.declared_styles = styles

        self._table = pa.Table.from_arrays(
            [_column(cells[at]) for at in places], [names[at] for at in places]
        )
        super().__init__(name, self._table.schema, notes)
        self.positional = layout.header is None
        self.declared_kinds, self.declared_target = layout.declared.kinds, layout.declared.target

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        table = self._table.select(self.wanted(columns))
        step = max(CHUNK_BYTES * len(table) // max(table.nbytes, 1), 1)
        for start in range(0, len(table), step):
            yield Chunk(
                table.slice(start, step), partial(self._locate, start), min((start + step) / len(table), 1)
            )

    def _locate(self, start: int, row: int) -> str:
        return f"{self.name}, row {self._rows[start + row] + 1:,}"


def _open_sheet(file: File, options: ReadOptions) -> tuple[calamine.CalamineSheet, list[str]]:
    try:
        with file.reading(), file.open() as stream:
            if zipfile.is_zipfile(stream):
                _check_archive(zipfile.ZipFile(stream), file.name)
            stream.seek(0)
            return _choose_sheet(calamine.CalamineWorkbook.from_filelike(stream), options, file.name)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise PusuError(
            f"Cannot read {file.name} as a workbook ({error}). "
            "Save it again, with no password or stray cells, as .xlsx or CSV."
        ) from error


def _check_archive(archive: zipfile.ZipFile, name: str) -> None:
    if sum(entry.file_size for entry in archive.infolist()) > _UNPACKED_BYTES:
        raise PusuError(f"{name} unpacks to more than {_UNPACKED_BYTES >> 30} GB. Save it as CSV.")


def _choose_sheet(
    book: calamine.CalamineWorkbook, options: ReadOptions, name: str
) -> tuple[calamine.CalamineSheet, list[str]]:
    titles = [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
    if (asked := options.sheet) is not None:
        choices = {str(number): title for number, title in enumerate(titles, 1)}
        choices |= {normalize_name(title): title for title in titles} | {title: title for title in titles}
        if not (title := choices.get(asked) or choices.get(normalize_name(asked))):
            raise PusuError(f"{name} has no sheet {asked!r}. {suggest(asked, titles)}")
        return _load_sheet(book, title), []

    hidden = {
        sheet.name for sheet in book.sheets_metadata if sheet.visible != calamine.SheetVisibleEnum.Visible
    }
    sheets = [_load_sheet(book, title) for title in titles if title not in hidden]
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise PusuError(f"{name} is empty. Give a workbook with rows of data.")
    if len(sheets) == 1:
        return sheets[0], []
    named = [
        s for s in sheets if named_row(_texts(_rows(s, name, SAMPLE_ROWS)), options.expected) is not None
    ]
    # The first that is not dwarfed by another, as notes and summaries are.
    largest = max(sheet.height * sheet.width for sheet in named or sheets)
    chosen = next(sheet for sheet in named or sheets if sheet.height * sheet.width > largest / 4)
    others = listing(sheet.name for sheet in sheets if sheet is not chosen)
    return chosen, [f"Read the sheet {chosen.name!r}, not {others} ({option('sheet')} overrides)."]


def _load_sheet(book: calamine.CalamineWorkbook, title: str) -> calamine.CalamineSheet:
    try:
        return book.get_sheet_by_name(title, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # in .ods
        return book.get_sheet_by_name(title, load_merged_cells=False)


def _rows(sheet: calamine.CalamineSheet, name: str, most: int | None = None) -> list[list[object]]:
    if sheet.end and (most or sheet.end[0] + 1) * (sheet.end[1] + 1) > _SHEET_CELLS:
        raise PusuError(
            f"{name} spans more than {_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
        )
    try:
        with quiet_panics():
            rows = sheet.to_python(skip_empty_area=False, nrows=most, empty_as_none=True)
    except (Panic, OverflowError) as error:
        raise PusuError(
            f"{name} has a cell that is formatted as a date or a time, but holds a number too large for one. "
            "Correct or empty it: Excel shows it as ####."
        ) from error
    return cast(list[list[object]], rows)


def _number_formats(file: File, sheet: str) -> tuple[CellFormats, list[str]]:
    """The formats that change what a number means, and a note if they cannot be read."""
    try:
        with file.reading(), file.open() as book:
            return read_number_formats(book, sheet, lambda code: is_percent(code) or is_zero_padded(code)), []
    except UnreadableFormatsError:
        return {}, ["Could not read the number formats, so 25% is read as 0.25, and 007 as 7."]


def _fill_merged(sheet: calamine.CalamineSheet, rows: list[list[object]], formats: CellFormats) -> None:
    """A cell merged down a column shows its value for all those rows, but only the first holds it."""
    with suppress(calamine.MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges:
            if left == right < len(rows[0]):
                codes = formats.get(left, {})
                for row in range(top + 1, min(bottom + 1, len(rows))):
                    rows[row][left] = rows[top][left]
                    codes[row] = codes.get(top, "General")


def _pad_with_zeros(rows: list[list[object]], formats: CellFormats) -> None:
    for column, codes in formats.items():
        padded = set(filter(is_zero_padded, set(codes.values())))
        for row, code in codes.items() if padded else ():
            if code in padded and row < len(rows) and column < len(rows[row]):
                number = _value(rows[row][column])
                if type(number) is int and number >= 0:
                    rows[row][column] = zero_padded(number, code)


def _find_percentages(cells: Sequence[object], rows: Sequence[int], codes: dict[int, str]) -> list[int]:
    """The positions of a column's numbers that show as percentages. `cells[i]` has `codes[rows[i]]`."""
    percent_codes = set(filter(is_percent, set(codes.values())))
    if not percent_codes:
        return []
    return [
        position
        for position, row in enumerate(rows)
        if codes.get(row) in percent_codes and type(cells[position]) in (int, float)
    ]


def _percent_text(number: object) -> str:
    """0.07 as "7%". The decimal point is moved, since 0.07 * 100 is 7.000000000000001."""
    return f"{Decimal(str(number)):%}"


def _value(cell: object) -> object:
    """Excel holds every number as a float."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell


def _texts(rows: Sequence[Sequence[object]]) -> list[list[str]]:
    return [[as_text(_value(cell)) for cell in row] for row in rows]


def _is_filler(row: Sequence[object], header: Sequence[str] | None) -> bool:
    if not all(cell is None or isinstance(cell, str) for cell in row):
        return False
    cells = [as_text(cell).strip() for cell in row]
    return not filled(cells) or (len(cells) > 1 and cells == header)


def _column(cells: Sequence[object]) -> pa.Array:
    values = list(map(_value, cells))
    examples = {type(value): value for value in values}
    return array(values, common_type(map(type_of, examples.values())))
