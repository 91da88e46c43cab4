"""Text from a message's bytes. Senders name charsets wrongly, and a message cannot be refused for that."""

import codecs
from contextlib import suppress

lazy import chardet

# Mail programs name the first and write the second, as the WHATWG Encoding Standard records.
_SUPERSETS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
}
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}  # though Python decodes them
_SEVEN_BIT = ("iso2022", "hz", "utf-7", "utf-16", "utf-32")  # their bytes can pass for UTF-8
_MOST_DAMAGE = 0.1  # the share of the characters beyond ASCII that the right charset may fail on
_GUESSED_BYTES = 2**13


def decoded(data: bytes, charset: str | None) -> str:
    """As UTF-8 if it is that, or else in the charset named if that fits, or else in chardet's choice."""
    codec = _codec(charset)
    if not codec.startswith(_SEVEN_BIT):
        with suppress(UnicodeError):
            return data.decode()
    text = data.decode(codec, "replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    if text.count("\ufffd") <= _MOST_DAMAGE * beyond_ascii:
        return text
    telling = b"\n".join(line for line in data.splitlines() if not line.isascii())
    return data.decode(_codec(chardet.detect(telling[:_GUESSED_BYTES])["encoding"] or "cp1252"), "replace")


def _codec(charset: str | None) -> str:
    try:
        name = codecs.lookup(charset or "utf-8").name
        b"text".decode(name, "replace")  # refuses codecs such as "zip"
    except LookupError, ValueError:
        return "utf-8"
    return "utf-8" if name in _NOT_CHARSETS else _SUPERSETS.get(name, name)
