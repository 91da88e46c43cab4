"""The columns that every message has."""

from typing import NamedTuple


class Mail(NamedTuple):
    subject: str = ""
    sender: str = ""
    headers: str = ""
    links: str = ""
    attachments: str = ""
    body: str = ""

    def cells(self, as_text: bool) -> dict[str, str]:
        """By column. `as_text` is for a model of one text, which reads only the last of them."""
        if as_text:
            return {"subject": self.subject, "sender": self.sender, "text": f"{self.subject}\n{self.body}"}
        return self._asdict()


BODY = "body"
FILE = "file"  # the column that says where a message was found
KINDS = dict.fromkeys(Mail._fields, "tokens") | {"subject": "text", BODY: "text"}
# What tells a person which message a row is.
IDENTIFYING = (FILE, "subject", "sender")
