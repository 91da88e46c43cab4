"""One message as one row."""

import email
import email.policy
import time
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pusu.io.mail.message import read_message

CHINESE = "恭喜您获得本公司提供的免费大奖，请点击下面的链接领取您的奖品。"
RICH = b"""\
Received: from relay.example.org ([192.0.2.7]) by mx.example.org id 6963B16F03;
\tMon, 16 Sep 2002 16:33:36 +0100 (IST)
From: =?utf-8?q?Ren=C3=A9e?= <Renee@Mail.Example.org>
Subject: =?iso-8859-1?q?caf=E9?= =?utf-8?b?5Lit5Zu9?= now
Date: Mon, 16 Sep 2002 11:19:40 -0700
Message-ID: <20020916.g8GFIe@example.org>
X-Mailer: Mutt 1.4
Content-Type: multipart/mixed; boundary="outer"

--outer
Content-Type: multipart/alternative; boundary=inner

--inner

decoy
--inner
Content-Type: text/html
Content-Transfer-Encoding: quoted-printable

<style>p {}</style><p>vi<!-- x -->a<b>gra</b></p><p>&amp; m=
ore<span style=3D"display: none">hidden</span>
From <a href=3D"http://bank.example.org@shop.example.org/Buy?id=3D1">here</a>
--inner--
--outer
Content-Type: application/pdf
Content-Disposition: attachment; filename*=utf-8''invoice.PDF.exe
Content-Transfer-Encoding: base64

JVBERg==
--outer--
"""


def test_each_part_goes_to_its_column():
    mail = read_message(RICH)
    assert mail.subject == "café中国 now"
    assert mail.sender == "renee@mail.example.org mail.example.org example.org org renée"
    assert mail.body == "viagra & more From here"
    assert mail.links == "shop.example.org example.org org /buy"
    assert mail.attachments == "text/plain text/html application/pdf .exe"
    assert {"x-mailer:mutt", "received:192.0.2.*", "message-id:example.org"} <= set(mail.headers.split())


def test_dates_and_serial_numbers_are_not_evidence():
    later = RICH.replace(b"Mon, 16 Sep 2002", b"Fri, 3 Jan 2025").replace(b"+0100 (IST)", b"+0000 (GMT)")
    later = (
        later.replace(b"6963B16F03", b"77AC01").replace(b"20020916", b"20250103").replace(b"outer", b"rim")
    )
    assert read_message(later) == read_message(RICH)


@pytest.mark.parametrize(
    "added",
    [
        b"From a@example.org Mon Jan  1 00:00:00 2024\n",
        b"Return-Path: <a@example.org>\nDelivered-To: b@example.org\n",
        b"X-Pusu: spam; probability=0.9\nX-Spam-Status: Yes,\n\tscore=9\n",
        b"X-Bogosity: Spam\nX-Rspamd-Score: 9\n",
        b"X-DSPAM-Result: Spam\nX-MS-Exchange-Organization-SCL: 9\nX-Gmail-Labels: Spam\n",
        b"Status: RO\nX-Status: A\nX-UID: 7\nX-Mozilla-Status: 0001\nContent-Length: 99\nX-Keywords: Junk\n",
    ],
)
def test_delivery_does_not_change_the_row(added):
    delivered = (
        added + RICH.replace(b"\nFrom <", b"\n>From <").replace(b"Subject: ", b"Subject: [SPAM] ") + b"\n"
    )
    assert read_message(delivered) == read_message(delivered.replace(b"\n", b"\r\n")) == read_message(RICH)


@pytest.mark.parametrize("policy", [email.policy.compat32, email.policy.default])
def test_a_parsed_message_is_the_same_row(policy):
    assert read_message(email.message_from_bytes(RICH, policy=policy)) == read_message(RICH)
    typed = read_message(email.message_from_string(f"Subject: 中国\n\n{CHINESE}", policy=policy))
    assert (typed.subject, typed.body) == ("中国", CHINESE)


@pytest.mark.parametrize(
    ("text", "codec", "named"),
    [
        (CHINESE + "喆", "gbk", "gb2312"),
        (CHINESE, "gbk", "utf-8"),
        (CHINESE, "gbk", "no-such-charset"),
        (CHINESE, "utf-8", "iso-8859-1"),
        ("“café”", "cp1252", "iso-8859-1"),
        ("こんにちは", "iso-2022-jp", "iso-2022-jp"),
        ("hello", "utf-16", "utf-16"),
        ("hello", "ascii", "zip"),
    ],
)
def test_charsets_right_and_wrong(text, codec, named):
    headers = f"Content-Type: text/plain; charset={named}\nContent-Transfer-Encoding: base64\n\n"
    assert read_message(headers.encode() + b64encode(text.encode(codec))).body == text


def test_raw_bytes_in_a_header_take_the_charset_of_the_body():
    assert (
        read_message("Subject: 中奖\nContent-Type: text/plain; charset=gbk\n\n".encode("gbk")).subject
        == "中奖"
    )


HTML = b"Content-Type: text/html\n\n"
HOSTILE = {
    "nested parts": b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (n, n) for n in range(5000)
    ),
    "nested messages": b"Content-Type: message/rfc822\n\n" * 5000,
    "blank lines": b"\n" * 5_000_000,
    "headers": b"X-A: b c\n" * 500_000,
    "parameters": b'Content-Type: text/plain; a="' + b";" * 500_000,
    "open tags": HTML + b"<a " * 300_000,
    "open comments": HTML + b"<!--" * 300_000,
    "marked section": HTML + b"<![what[ x ]]>",
    "character number": HTML + b"&#" + b"9" * 9000 + b";",
    "continued parameter": b"Content-Type: multipart/mixed; boundary*=a; boundary*0=b\n\nx",
    "null in a charset": b"Content-Type: text/plain; charset*=a\0b''x; name*=a\0b''x\n\n\xff",
    "encoded word": b"To: =?utf-8?b?a?= =?\xff?q?\xff?= \\u12\n\nhttp://[ www.[",
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_message_costs_little(name):
    started = time.process_time()
    mail = read_message(b"Subject: hello\n" + HOSTILE[name])
    assert mail.subject == "hello"
    assert time.process_time() - started < 5


@given(st.lists(st.tuples(st.integers(0, len(RICH)), st.integers(0, 30), st.binary(max_size=6)), max_size=8))
def test_any_damage_still_gives_a_row_of_text(edits):
    raw = RICH
    for place, length, instead in edits:
        raw = raw[:place] + instead + raw[place + length :]
    assert all(len(cell.encode()) <= 64_000 for cell in read_message(raw))
