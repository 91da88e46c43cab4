from email.message import EmailMessage

import pytest

import pusu

WORDS = {"ham": "meeting agenda notes", "spam": "casino jackpot bonus"}


@pytest.fixture(scope="session")
def letter():
    """Makes a message's bytes."""

    def make(body, subject="hello", **content):
        message = EmailMessage()
        message["From"], message["Subject"] = "a@example.org", subject
        message.set_content(body, **content)
        return message.as_bytes()

    return make


@pytest.fixture(scope="session")
def letters(letter):
    """Four messages of each class."""
    return {label: [letter(f"{words} {number}") for number in range(4)] for label, words in WORDS.items()}


@pytest.fixture
def model(letters, tmp_path):
    """A model of those, also saved as mail.pusu."""
    trained = pusu.train([(raw, label) for label, own in letters.items() for raw in own])
    trained.save(tmp_path / "mail.pusu")
    return trained
