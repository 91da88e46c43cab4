"""The number formats of a sheet's cells, which calamine does not give.

A format code is in Excel's notation, whatever the kind of workbook: `0.0%` shows 0.25 as 25.0%, and `00000`
shows 501 as 00501. A workbook declares its few styles apart from its many cells, so each reader looks at the
styles first, and at the cells only if some style has a code that the caller wants.
"""

import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import product, takewhile
from typing import IO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat
from zipfile import ZipFile, is_zipfile

lazy import xlrd

# `formats[column][row]` is a cell's format code. Both count from 0, at cell A1.
type CellFormats = dict[int, dict[int, str]]
type CodeFilter = Callable[[str], bool]

# Parts of a code in which a character has no special meaning: "quoted", \escaped, a space as wide as (_)
# or a fill of (*) the next character, and a [colour, condition or currency].
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_PLACEHOLDERS = {"0": "0", "#": ""}  # what each shows when the number has no digit for it


class UnreadableFormatsError(Exception):
    """The parts of a workbook that declare its formats are missing or damaged."""


def read_number_formats(book: IO[bytes], sheet: str, wanted: CodeFilter) -> CellFormats:
    """The code of each number in a sheet whose code is `wanted`. Other cells with such a code may be there.

    An .xlsb workbook gives none.
    """
    try:
        if not is_zipfile(book):
            book.seek(0)
            return _read_xls(book.read(), sheet, wanted)
        with ZipFile(book) as archive:
            if "content.xml" in archive.namelist():
                return _read_ods(archive, sheet, wanted)
            return _read_xlsx(archive, sheet, wanted)
    except (ElementTree.ParseError, expat.ExpatError, LookupError, ValueError) as error:
        raise UnreadableFormatsError(str(error)) from error


def is_percent(code: str) -> bool:
    """Whether a format shows a number multiplied by 100, as `0%` does and `0"%"` does not.

    The section for positive numbers decides, since the others often show zero as a bare 0 or a dash.
    """
    positive_section = _LITERAL.sub("", code).partition(";")[0]
    return "%" in positive_section


def is_zero_padded(code: str) -> bool:
    """Whether a format shows whole numbers with leading zeros, as `00000` and `000-00-0000` do."""
    return _padded_pieces(code) is not None


def zero_padded(number: int, code: str) -> str:
    """A number that is not negative, as such a format shows it: 501 in `00000` is "00501".

    Digits fill the placeholders from the right, and the first placeholder takes all that are left.
    """
    pieces = list(_padded_pieces(code) or ())
    places = [at for at, piece in enumerate(pieces) if piece in _PLACEHOLDERS]
    digits = str(number)
    for at in reversed(places):
        cut = 0 if at == places[0] else -1
        digits, pieces[at] = digits[:cut], digits[cut:] or _PLACEHOLDERS[pieces[at]]
    return "".join(map(_shown, pieces))


@cache
def _padded_pieces(code: str) -> tuple[str, ...] | None:
    """The placeholders and literals of a format's first section, or None if it does not pad with zeros."""
    pieces = tuple(takewhile(lambda piece: piece != ";", re.findall(f"{_LITERAL.pattern}|.", code)))
    # Any other sign or letter makes it a decimal, a date or the like; a condition chooses another section.
    plain = all(
        piece in "0#-+() " if len(piece) == 1 else not re.match(r"\[[<=>]", piece) for piece in pieces
    )
    return pieces if plain and pieces.count("0") > 1 else None


def _shown(piece: str) -> str:
    """What a piece of a code puts in the cell. Colours, fills and spacing put nothing."""
    if piece.startswith(("[", "_", "*")):
        return ""
    return piece[1:-1] if piece.startswith('"') else piece.removeprefix("\\")


# Office Open XML (.xlsx, .xlsm): a cell's `s` is an index into the styles, each of which has a format's id.

# Ids that a workbook uses without declaring them. The other built-in formats are for dates, currencies,
# fractions and the like, and count as General.
_BUILT_IN_CODES = {"1": "0", "2": "0.00", "3": "#,##0", "4": "#,##0.00", "9": "0%", "10": "0.00%"}
_BLOCK_BYTES = 2**18  # small enough to stay in the cache while it is searched twice


def _read_xlsx(archive: ZipFile, sheet: str, wanted: CodeFilter) -> CellFormats:
    book = _part_of_type(_relationships(archive, ""), "officeDocument")
    if book is None or book.endswith(".bin"):
        return {}
    links = _relationships(archive, book)
    styles = _part_of_type(links, "styles")
    if styles is None:
        return {}
    codes = {
        str(style): code for style, code in enumerate(_xlsx_codes(_parse(archive, styles))) if wanted(code)
    }
    if not codes:
        return {}

    entries = {entry.get("name"): entry for entry in _parse(archive, book).iterfind("{*}sheets/{*}sheet")}
    _, part = links[_attributes(entries[sheet])["id"]]
    with _open(archive, part) as xml:
        formats = _search_xlsx_cells(xml, codes)
    if formats is None:
        with _open(archive, part) as xml:
            formats = _parse_xlsx_cells(xml, codes)
    return formats


def _xlsx_codes(styles: Element) -> list[str]:
    """The format code of each cell style, in the order that cells refer to them."""
    codes = dict(_BUILT_IN_CODES)
    for declared in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[declared.attrib["numFmtId"]] = declared.attrib["formatCode"]
    return [codes.get(style.get("numFmtId", "0"), "General") for style in styles.iterfind("{*}cellXfs/{*}xf")]


def _search_xlsx_cells(xml: IO[bytes], codes: dict[str, str]) -> CellFormats | None:
    """Find the cells of these styles by a regular expression, several times faster than parsing.

    It knows a cell only as spreadsheets write it, `<c r="B7" s="3"`. The result is None, for the parser to
    take over, if one of the styles is mentioned in any other way, or is the default that goes unmentioned.
    """
    if "0" in codes:
        return None
    styles = "|".join(codes)
    usual_cell = re.compile(rf'<c r="([A-Z]+)(\d+)" s="({styles})"'.encode())
    # Looking behind for the space lets the pattern begin with fixed text, which is found far faster.
    any_mention = re.compile(rf"""s=["'](?<=\s...)(?:{styles})["']""".encode())
    code_of = {style.encode(): code for style, code in codes.items()}
    by_letters: dict[bytes, dict[int, str]] = defaultdict(dict)
    for block in _whole_tags(xml):
        mentions = len(any_mention.findall(block))
        if not mentions:
            continue
        cells = usual_cell.findall(block)
        if len(cells) != mentions:
            return None
        for letters, row_number, style in cells:
            by_letters[letters][int(row_number) - 1] = code_of[style]
    return {_column_index(letters.decode()): column for letters, column in by_letters.items()}


def _whole_tags(xml: IO[bytes]) -> Iterator[bytes]:
    """A document in blocks, with no tag split between two."""
    unfinished = b""
    while block := xml.read(_BLOCK_BYTES):
        finished, bracket, rest = (unfinished + block).rpartition(b"<")
        yield finished
        unfinished = bracket + rest if bracket else b""
    yield unfinished


def _parse_xlsx_cells(xml: IO[bytes], codes: dict[str, str]) -> CellFormats:
    """Find the cells of these styles in any sheet. A row or cell with no address follows the one before."""
    formats: CellFormats = defaultdict(dict)
    row = column = -1

    def on_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        tag, address = _local_name(name), attributes.get("r")
        if tag == "row":
            row = int(address) - 1 if address else row + 1
            column = -1
        elif tag == "c":
            column = _column_index(address.rstrip("0123456789")) if address else column + 1
            if code := codes.get(attributes.get("s", "0")):
                formats[column][row] = code

    _visit_elements(xml, on_element)
    return dict(formats)


def _column_index(letters: str) -> int:
    """0 for column A, 25 for Z, 26 for AA."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


def _relationships(archive: ZipFile, part: str) -> dict[str, tuple[str, str]]:
    """By id, the type and path of each part that `part` refers to. The empty path is the archive itself."""
    folder, name = posixpath.split(part)
    links = {}
    for link in _parse(archive, posixpath.join(folder, "_rels", f"{name}.rels")):
        path = posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"])).lstrip("/")
        links[link.attrib["Id"]] = posixpath.basename(link.attrib["Type"]), path
    return links


def _part_of_type(links: dict[str, tuple[str, str]], wanted: str) -> str | None:
    return next((path for kind, path in links.values() if kind == wanted), None)


# OpenDocument (.ods): a cell names a cell style, which names a data style, which spells a format out in XML.

_SHEET_COLUMNS = 16_384  # a default style may be repeated any number of times, but no sheet is wider
_MOST_DIGITS = 255  # likewise for a count of digits: no format code is longer


def _read_ods(archive: ZipFile, sheet: str, wanted: CodeFilter) -> CellFormats:
    codes = {style: code for style, code in _ods_codes(archive).items() if wanted(code)}
    if not codes:
        return {}
    cursor = _OdsCursor(sheet, codes)
    with archive.open("content.xml") as xml:
        _visit_elements(xml, cursor.on_element)
    return dict(cursor.formats)


def _ods_codes(archive: ZipFile) -> dict[str, str]:
    """By name, the format code of each cell style that has a data style, of its own or inherited."""
    data_styles: dict[str, Element] = {}
    cell_styles: dict[str, dict[str, str]] = {}
    for element in _ods_declarations(archive):
        tag, attributes = _local_name(element.tag), _attributes(element)
        if tag == "style" and attributes.get("family") == "table-cell":
            cell_styles[attributes["name"]] = attributes
        elif tag.endswith("-style") and "name" in attributes:
            data_styles[attributes["name"]] = element

    codes = {}
    for name in cell_styles:
        data_style = _inherited_data_style(name, cell_styles)
        if data_style in data_styles:
            codes[name] = _ods_code(data_styles[data_style], data_styles)
    return codes


def _ods_declarations(archive: ZipFile) -> Iterator[Element]:
    """The elements of the shared styles, and of the content as far as its body, where the cells begin."""
    if "styles.xml" in archive.namelist():
        yield from _parse(archive, "styles.xml").iter()
    with archive.open("content.xml") as xml:
        started = (element for _, element in ElementTree.iterparse(xml, ["start"]))
        # An element has its children only once the parser has passed it, so these are gathered first.
        yield from list(takewhile(lambda element: _local_name(element.tag) != "body", started))


def _inherited_data_style(name: str, cell_styles: dict[str, dict[str, str]]) -> str:
    """The data style that a cell style or its nearest ancestor names, or "" if none does."""
    visited = set()
    while name in cell_styles and name not in visited:
        visited.add(name)
        if data_style := cell_styles[name].get("data-style-name"):
            return data_style
        name = cell_styles[name].get("parent-style-name", "")
    return ""


def _ods_code(style: Element, data_styles: dict[str, Element]) -> str:
    """The digits, text and percent sign with which a data style shows a positive number, as a format code."""
    # A format of several sections is stored as the last, with a conditional link to each earlier one.
    first_section = style.find("{*}map")
    if first_section is not None:
        style = data_styles.get(_attributes(first_section)["apply-style-name"], style)

    code = ""
    for part in style:
        tag, attributes = _local_name(part.tag), _attributes(part)
        if tag == "number":
            integers = _ods_integers(part)
            decimals = "0" * min(int(attributes.get("decimal-places", 0)), _MOST_DIGITS)
            code += f"{integers or '#'}.{decimals}".rstrip(".")
        elif tag == "text" and part.text:
            code += _escaped(part.text)
    if _local_name(style.tag) == "percentage-style":
        return code.replace("\\%", "%") if "%" in code else code + "%"
    return code or "General"


def _ods_integers(number: Element) -> str:
    """The zeros before the decimal point, with any text among them, which is placed from the right."""
    zeros = ["0"] * min(int(_attributes(number).get("min-integer-digits", 0)), _MOST_DIGITS)
    for text in number.iterfind("{*}embedded-text"):
        if 0 < (position := int(_attributes(text)["position"])) <= len(zeros):
            zeros[-position] = _escaped(text.text or "") + zeros[-position]
    return "".join(zeros)


def _escaped(text: str) -> str:
    return "".join("\\" + character for character in text)


@dataclass
class _OdsCursor:
    """Follows the cells of one sheet. They have no addresses, and equal neighbours are stored only once.

    A cell with no style takes its row's default, or else its column's.
    """

    sheet: str
    codes: dict[str, str]  # by the cell style's name
    formats: CellFormats = field(default_factory=lambda: defaultdict(dict))
    in_sheet: bool = False
    column_styles: list[str] = field(default_factory=list)
    row_style: str = ""
    rows: range = range(0)  # those that the current row element stands for
    columns: range = range(0)  # likewise for the current cell element

    def on_element(self, name: str, attributes: dict[str, str]) -> None:
        if name == "table:table":
            self.in_sheet = attributes.get("table:name") == self.sheet
        elif not self.in_sheet:
            return
        elif name in ("table:table-cell", "table:covered-table-cell"):
            self.columns = _following(self.columns, attributes.get("table:number-columns-repeated"))
            # Only numbers have this. An empty cell may be repeated to the edge of the sheet.
            if "office:value" in attributes:
                self._record(attributes.get("table:style-name") or self.row_style)
        elif name == "table:table-row":
            self.rows = _following(self.rows, attributes.get("table:number-rows-repeated"))
            self.columns = range(0)
            self.row_style = attributes.get("table:default-cell-style-name", "")
        elif name == "table:table-column":
            repeats = int(attributes.get("table:number-columns-repeated", 1))
            room = _SHEET_COLUMNS - len(self.column_styles)
            self.column_styles += [attributes.get("table:default-cell-style-name", "")] * min(repeats, room)

    def _record(self, own_style: str) -> None:
        for column in self.columns:
            style = own_style
            if not style and column < len(self.column_styles):
                style = self.column_styles[column]
            if code := self.codes.get(style):
                self.formats[column].update(dict.fromkeys(self.rows, code))


def _following(previous: range, repeats: str | None) -> range:
    return range(previous.stop, previous.stop + int(repeats or 1))


# Excel 97-2003 (.xls), which xlrd reads.


def _read_xls(content: bytes, sheet: str, wanted: CodeFilter) -> CellFormats:
    formats: CellFormats = defaultdict(dict)
    try:
        # xlrd would print its warnings to standard output, where predictions go.
        with xlrd.open_workbook(
            file_contents=content, logfile=io.StringIO(), formatting_info=True, on_demand=True
        ) as book:
            all_codes = [book.format_map[style.format_key].format_str or "General" for style in book.xf_list]
            # Every workbook has a named Percent style. A cell that uses one has a cell style derived from it.
            codes = {
                index: code
                for index, code in enumerate(all_codes)
                if wanted(code) and not book.xf_list[index].is_style
            }
            if not codes:
                return {}
            cells = book.sheet_by_name(sheet)
            for row, column in product(range(cells.nrows), range(cells.ncols)):
                if code := codes.get(cells.cell_xf_index(row, column)):
                    formats[column][row] = code
    except Exception as error:  # xlrd meets damage with assertions and struct's errors as well as its own
        raise UnreadableFormatsError(str(error)) from error
    return dict(formats)


# XML in a zip archive.


def _open(archive: ZipFile, path: str) -> IO[bytes]:
    """A part, whatever the case of its name and the direction of its slashes."""
    names = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
    return archive.open(names.get(path.lower(), path))


def _parse(archive: ZipFile, path: str) -> Element:
    with _open(archive, path) as xml:
        return ElementTree.parse(xml).getroot()


def _visit_elements(xml: IO[bytes], on_element: Callable[[str, dict[str, str]], None]) -> None:
    """Pass each element's name and attributes, with prefixes as written, and build no tree."""
    parser = expat.ParserCreate()
    parser.StartElementHandler = on_element
    parser.ParseFile(xml)


def _attributes(element: Element) -> dict[str, str]:
    return {_local_name(name): value for name, value in element.items()}


def _local_name(name: str) -> str:
    """A name without its `{namespace}` or `prefix:`."""
    return name.rpartition("}")[2].rpartition(":")[2]
