"""Where the table is among the rows of a CSV file or a sheet: its title, header, units and totals."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median_high

from pusu.cells.numbers import parse_number
from pusu.cells.table import positions
from pusu.cells.values import MISSING
from pusu.errors import PusuError, shorten
from pusu.io.files.base import check_names, check_width
from pusu.io.files.headers import Declared, declared_by, without_flags
from pusu.io.source import ReadOptions, normalize_name
from pusu.wording import option

type Row = Sequence[str]

SAMPLE_ROWS = 200
_TITLE_ROWS = 40
_ROW_NAMES = "row.names"  # as R calls them when it reads them as a column
_TOTAL_WORD = r"\b((grand |sub)?totals?|totale|totaal|sum|summe|gesamt|итого|всего)\b|[合总總小][计計]|합계"
_TOTAL = re.compile(rf"({_TOTAL_WORD})\s*[:：]?", re.I)
_SENTENCE = re.compile(
    r"\S+ +\S+ +\S|[\u3040-\u9fff]{6}"
)  # three words, or six Chinese or Japanese characters
_DATE_OR_TIME = re.compile(r"\d+([-/.:T年月日 ]+\d+)+日?")
_REMARK = re.compile(
    r"```|[#*©]|\(\d+ rows?|(sources?|notes?|注|备注|(数据)?来源)\s*[:：]|(exported|generated) ", re.I
)
_YEAR = re.compile(r"(?:19|20)\d\d")

# What one cell of a table's first row says about that row: positive for a header, negative for data.
_VOTE_WORD_ABOVE_NUMBERS = 2
_VOTE_YEAR_ABOVE_OTHER_NUMBERS = 1
_VOTE_NOT_AMONG_CATEGORIES = 1
_VOTE_LOOKS_LIKE_DATA = -1
_VOTE_RECURS_BELOW = -3  # the strongest, since a name is seldom also a value
_VOTING_COLUMNS = 100  # enough to decide, however wide the table is
_LONGEST_NAME = 80  # characters; a longer cell is prose
_ROWS_PER_CATEGORY = 4  # a column whose values recur this often on average holds categories


@dataclass
class Layout:
    width: int  # cells in each row
    columns: dict[str, int]  # name → place in the row; empty columns with no name are left out
    header: Row | None
    start: int  # the first row of data
    spill: range  # nameless places that continue the text of the last column
    notes: list[str]
    declared: Declared = field(default_factory=Declared)


def find_layout(
    rows: Sequence[Row], options: ReadOptions, name: str, place: Callable[[int], str], like_r: bool = False
) -> Layout:
    """Lay out a table from its first rows. `place` words a row's index: "line 3".

    Only in a file written `like_r` may a header that is one cell short mean that the rows have names.
    """
    check_width(max(map(len, rows), default=0), name)
    used = [index for index, row in enumerate(rows) if filled(row)]
    if not used:
        raise PusuError(f"{name} is empty. Give a file with rows of data.")
    named = named_row(rows, options.expected)
    top = _below_title(rows, used) if named is None else named
    body = [rows[index] for index in used if index > top]
    declared = None if options.header is False else _declared(rows, top, body, like_r)
    has_header = options.header
    if has_header is None:
        has_header = bool(declared) or named is not None or _is_header(rows[top], body, options.expected)
    if not has_header:
        top = _first_record(rows, used, top)

    notes = []
    if top > used[0]:
        span = place(used[0]) if top == used[1] else f"everything before {place(top)}"
        notes.append(f"Skipped {span}, above the table: {_quote(rows[used[0]])}.")
    first = declared.names if declared else rows[top]
    guessed = has_header and named is None and not options.header and not declared
    if guessed and (options.expected or any(map(_is_number, first))):
        notes.append(f"Took {place(top)} for the header ({option('header', False)} overrides).")
    start = top + (declared.rows if declared else has_header)
    body = [rows[index] for index in used if index >= start]
    if declared:
        notes += declared.notes
    elif has_header and body and _is_units(body[0], body[1:]):
        start = next(index for index in used if index > top) + 1
        notes.append(f"Skipped {place(start - 1)}, which holds units: {_quote(body.pop(0))}.")

    width = _width(first, body)
    if not has_header:
        notes.append(f"Found no header, so columns are named 1, 2, … ({option('header', True)} overrides).")
        places = [at for at in range(width) if any(_column(body, at))]
        # Inner empty columns keep their numbers, so that files with and without values there agree.
        margin = width if len(body) < 20 else max(places, default=0) + 1
        return Layout(
            width, {key: at for at, key in enumerate(positions(margin))}, None, start, range(0), notes
        )

    header = [cell.strip() for cell in first[:width]] + [""] * (width - len(first))
    spill = _spill(header, body)
    labels = [cell or f"column {at + 1}" for at, cell in enumerate(header)]
    check_names(labels, f"{name}, {place(top)}")
    places = [at for at in range(width) if header[at] or (at not in spill and any(_column(body, at)))]
    if nameless := [labels[at] for at in places if not header[at]]:
        notes.append(f"A column with no name in the header is called by its place: {nameless[0]!r}.")
    columns = {labels[at]: at for at in places}
    declared = declared or Declared()
    # pandas and R leave the column that labels the rows nameless.
    is_index = not header[0] and _starts_distinct(body) and not _is_prose(_column(body, 0))
    if is_index:
        declared = replace(declared, kinds={labels[0]: "ignore", **declared.kinds})
    return Layout(width, columns, header, start, spill, notes, declared)


def has_row_names(top: Row, body: Sequence[Row]) -> bool:
    """Whether each row starts with a name that the header has no cell for, as R's write.table has it."""
    body = [row for row in body if row]
    if len(top) < 2 or len(body) < 2 or any(len(row) != len(top) + 1 for row in body):
        return False
    are_names = filled(top) == len(top) and not any(map(_is_number, top))
    # The extra cell may instead come of a separator that ends each row, or of a comma in prose.
    is_by_accident = not _column(body, len(top)) or all(any(c.startswith(" ") for c in row) for row in body)
    is_title = _header_votes(body[0], body[1:]) > 0
    return are_names and _starts_distinct(body) and not is_by_accident and not is_title


def named_row(rows: Sequence[Row], expected: Sequence[str]) -> int | None:
    """The header, if it holds names that the caller expects."""
    width = max(map(len, rows), default=0)
    names = {normalize_name(name) for name in expected if not is_position(name, width)}
    best, most, widest, gap = None, 0, 0, False
    for index, row in enumerate(rows[:_TITLE_ROWS] if names else ()):
        size = filled(row)
        # A value can equal a name, but then a row as full stands above it, or it recurs in its column.
        if size > widest or gap:
            below = [other for other in rows[index + 1 :] if other != row]
            hits = [
                at
                for at, cell in enumerate(row)
                if {normalize_name(cell), normalize_name(without_flags(cell))} & names
            ]
            hits = hits if len(hits) > 1 else [at for at in hits if row[at] not in _column(below, at)[:20]]
            if len(hits) > most or (hits and len(hits) == most and size > widest):
                best, most = index, len(hits)
        widest, gap = max(widest, size), not size and best is None
    return best


def find_footer(rows: Sequence[Row], width: int) -> int:
    """Among a table's last rows, the index at which totals and remarks begin."""
    end = len(rows)
    for index in range(len(rows) - 1, 0, -1):
        row = rows[index]
        if filled(row) and not (_is_total(row, rows[:index]) or _is_remark(row, rows[:index], width)):
            break
        end = index
    return end


def footer_notes(rows: Sequence[Row]) -> list[str]:
    return [f"Skipped a row below the table: {_quote(row)}." for row in rows if filled(row)]


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _declared(rows: Sequence[Row], top: int, body: Sequence[Row], like_r: bool) -> Declared | None:
    """What the header says, if it is in the form of a program that pusu knows."""
    if like_r and has_row_names(rows[top], body):
        note = (
            f"The header is one cell short, as R writes it, so each row starts with its name: {_ROW_NAMES!r}."
        )
        return Declared([_ROW_NAMES, *rows[top]], kinds={_ROW_NAMES: "ignore"}, notes=[note])
    return declared_by(rows[top:])


def _below_title(rows: Sequence[Row], used: list[int]) -> int:
    usual = median_high(filled(rows[index]) for index in used[-(len(used) + 1) // 2 :])
    for index in used[:_TITLE_ROWS]:
        row, size = rows[index], filled(rows[index])
        comment = row[0].startswith("#") and size != usual
        set_apart = size < usual and any(not filled(other) for other in rows[index + 1 : index + 4])
        after_index = size == len(row) - 1 == usual - 1 and not row[0]  # pandas leaves its index nameless
        if after_index or not (comment or set_apart or size <= usual / 2):
            return index
    return used[0]


def _first_record(rows: Sequence[Row], used: list[int], top: int) -> int:
    """With no header, a row of the right width that touches the table is data, however sparse."""
    while top - 1 in used and len(rows[top - 1]) == len(rows[top]):
        top -= 1
    return top


def _is_header(top: Row, body: Sequence[Row], expected: Sequence[str]) -> bool:
    """Whether the first row holds names: each cell votes on whether it is unlike the values below.

    A tie means a header, unless the caller asks for columns only by position.
    """
    numbered_by_pandas = len(top) > 2 and list(top) == [str(at) for at in range(len(top))]
    if numbered_by_pandas:
        return True
    if votes := _header_votes(top, body):
        return votes > 0
    by_position = bool(expected) and all(is_position(name, len(top)) for name in expected)
    return not by_position


def _header_votes(top: Row, body: Sequence[Row]) -> int:
    body = [row for row in body if row != top]  # joined files repeat their header
    years_may_be_names = len(set(top)) == len(top) and sum(map(_is_year, top)) > 1
    return sum(
        _header_vote(cell.strip(), _column(body, at), years_may_be_names)
        for at, cell in enumerate(top[:_VOTING_COLUMNS])
    )


def _header_vote(cell: str, below: Sequence[str], years_may_be_names: bool) -> int:
    """One cell's vote, given the filled cells below it. Zero if it could as well be a name as a value."""
    if cell.casefold() in MISSING:
        return 0
    if not below:
        return _VOTE_LOOKS_LIKE_DATA if _is_number(cell) else 0
    if _is_numeric(below):
        return _vote_above_numbers(cell, below, years_may_be_names)
    return _vote_above_text(cell, below)


def _vote_above_numbers(cell: str, below: Sequence[str], years_may_be_names: bool) -> int:
    if parse_number(cell) is None:
        return _VOTE_WORD_ABOVE_NUMBERS
    if years_may_be_names and _is_year(cell) and not any(map(_is_year, below)):
        return _VOTE_YEAR_ABOVE_OTHER_NUMBERS
    return _VOTE_LOOKS_LIKE_DATA


def _vote_above_text(cell: str, below: Sequence[str]) -> int:
    # A match with the only value below is weaker evidence than one in a longer column.
    if cell in below and len(below) > 1:
        return _VOTE_RECURS_BELOW
    if cell in below or len(cell) > _LONGEST_NAME:
        return _VOTE_LOOKS_LIKE_DATA
    if len(set(below)) <= len(below) / _ROWS_PER_CATEGORY:
        return _VOTE_NOT_AMONG_CATEGORIES
    return 0


def _is_units(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row has short words above numbers, and nothing much elsewhere."""
    cells = {at: cell.strip() for at, cell in enumerate(row) if cell.strip()}
    if len(row) == 1 or any(_is_number(cell) or len(cell) > 20 for cell in cells.values()):
        return False
    above_numbers = [
        at for at in cells if cells[at].casefold() not in MISSING and _is_numeric(_column(body, at))
    ]
    others = [cell for at, cell in cells.items() if at not in above_numbers]
    return bool(above_numbers) and all(re.fullmatch(r"-|[(\[（].*[)\]）]", cell) for cell in others)


def _is_total(row: Row, above: Sequence[Row]) -> bool:
    """Whether a row is a caption such as "Total" and then numbers, and cannot be a record with that text."""
    (first, caption), *rest = [(at, cell.strip()) for at, cell in enumerate(row) if cell.strip()]
    captions = _column(above, first)
    if not re.search(_TOTAL_WORD, caption, re.I) or caption in captions:
        return False
    if any(parse_number(cell) is None for _, cell in rest):
        return False
    if _are_figures(captions):  # no record has words there
        return len(row) > 1
    sums = [(parse_number(cell) or 0, _numbers(above, at)) for at, cell in rest]
    # A column of 0 and 1 holds classes, which add up by chance.
    amounts = [(total, numbers) for total, numbers in sums if not set(numbers) <= {0, 1}]
    adds_up = any(math.isclose(total, sum(numbers)) for total, numbers in amounts)
    has_gaps = filled(row) < max(map(filled, above))
    if not _TOTAL.fullmatch(caption):  # "Total sales", but also "Total Recall"
        return adds_up and has_gaps
    return bool(rest) and (adds_up or has_gaps or any(total > max(numbers) for total, numbers in amounts))


def _is_remark(row: Row, above: Sequence[Row], width: int) -> bool:
    """Whether a row is one cell of text that is set apart, is marked as a remark, or is below figures."""
    text = "".join(row).strip()
    if width == 1 or filled(row) > 1 or _is_number(text):
        return False
    if row[0].strip() and _SENTENCE.search(text) and _are_figures(_column(above, 0)):
        return True
    is_hashtag = text.startswith("#") and _is_prose(_column(above, 0))
    may_be_unlabelled_text = len(row) == width and (width == 2 or is_hashtag)
    return not may_be_unlabelled_text and (not filled(above[-1]) or bool(_REMARK.match(text)))


def _width(top: Row, body: Sequence[Row]) -> int:
    """The header's width, unless it differs from the rows' only by separators at the end."""
    usual = Counter(map(len, body)).most_common(1)[0][0] if body else len(top)
    shared = min(usual, len(top))
    return len(top) if any(filled(row[shared:]) for row in [top, *body[:20]]) else usual


def _spill(header: Row, body: Sequence[Row]) -> range:
    """A spreadsheet that opens a badly quoted text spreads it over the nameless columns to its right."""
    end = max(at for at, cell in enumerate(["-", *header]) if cell)
    is_sparse = len(_column(body, end)) <= len(body) / 2
    return range(end, len(header)) if is_sparse and _is_prose(_column(body, end - 1)) else range(0)


def _starts_distinct(body: Sequence[Row]) -> bool:
    return 0 < len(set(_column(body, 0))) == len(body)


def _is_prose(texts: Sequence[str]) -> bool:
    return sum(len(text.split()) > 3 or len(text) > 30 for text in texts) > len(texts) / 2


def _are_figures(cells: Sequence[str]) -> bool:
    """Whether a column holds numbers or dates, down to any totals and remarks at its end."""
    is_figure = [_is_number(cell) or bool(_DATE_OR_TIME.fullmatch(cell)) for cell in cells]
    count = sum(is_figure)
    return count > max(len(cells) / 2, 1) and all(is_figure[:count])


def _numbers(rows: Sequence[Row], at: int) -> list[float]:
    return [parse_number(cell) or 0 for cell in _column(rows, at) if _is_number(cell)]


def _column(rows: Sequence[Row], at: int) -> list[str]:
    return [cell for row in rows if at < len(row) and (cell := row[at].strip())]


def _is_number(cell: str) -> bool:
    number = parse_number(cell)
    return number is not None and not math.isnan(number)


def _is_year(cell: str) -> bool:
    return _YEAR.fullmatch(cell) is not None


def _is_numeric(values: Sequence[str]) -> bool:
    numbers = [parse_number(value) for value in values[:20]]
    return sum(number is not None and not math.isnan(number) for number in numbers) > 4 * numbers.count(None)


def is_position(name: str, width: int) -> bool:
    return name == "last" or (name.removeprefix("-").isdecimal() and abs(int(name)) <= width)


def _quote(row: Row) -> str:
    return shorten(" ".join(cell.strip() for cell in row if cell.strip()))
