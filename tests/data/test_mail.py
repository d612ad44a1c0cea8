"""A mail keeps all its text, and each quoted or forwarded part its own date."""

import base64
from email.message import EmailMessage

import pytest
from test_prose_formats import read

from jtemporal import InputError
from jtemporal.data.io.articles import as_document
from jtemporal.times import patterns
from jtemporal.times.anchoring import resolve

HEAD = "From: ann@example.org\nDate: Fri, 17 Nov 2023 10:00:00 +0000\nMIME-Version: 1.0\n"


def mail(body, content_type="text/plain; charset=utf-8", transfer="8bit", encoding="utf-8"):
    return f"{HEAD}Content-Type: {content_type}\nContent-Transfer-Encoding: {transfer}\n\n{body}".encode(
        encoding
    )


def yesterdays(document):
    times = resolve(document.text, patterns.find(document.text), document.date, sections=document.sections)
    return " ".join(time.value[5:] if time.value else "?" for time in times if time.text == "yesterday")


OWN, OLD = "We met yesterday.\n\n", "It fell yesterday.\n"
FIELDS = "From: Bo <bo@example.org>\nSent: Monday, October 9, 2023 4:05 PM\nTo: Ann\nSubject: Wall\n\n"
THREADS = {
    "nested": (
        f"{OWN}On Mon, Nov 6, 2023 at 9:12\u202fAM Bo <bo@example.org> wrote:\n> {OLD}>\n"
        f"> On 2 Oct 2023, at 08:00, Cy wrote:\n>\n>> {OLD}> {OLD}\n{OWN}",
        "11-16 11-05 10-01 11-05 11-16",
    ),
    "answered inline": (f"On 6 November 2023, Bo wrote:\n> {OLD}\n{OWN}> {OLD}", "11-05 11-16 11-05"),
    "wrapped": (
        f"{OWN}On Mon, 6 Nov 2023 at 09:12, Bo Chen <\nbo@example.org> wrote:\n\n> {OLD}",
        "11-16 11-05",
    ),
    "date last": (f"{OWN}Bo Chen wrote on 2023-11-06 09:12:\n> {OLD}", "11-16 11-05"),
    "no verb": (f"{OWN}2023-11-06 9:12 GMT+01:00 Bo <bo@example.org>:\n> {OLD}", "11-16 11-05"),
    "German": (f"{OWN}Am 06.11.2023 um 09:12 schrieb Bo:\n> {OLD}", "11-16 11-05"),
    "no marks": (f"{OWN}On 6 Nov 2023 at 09:12, Bo wrote:\n{OLD}", "11-16 11-05"),
    "no date": (f"{OWN}Bo wrote:\n> {OLD}", "11-16 ?"),
    "no writer": (f"> {OLD}\n{OWN}", "? 11-16"),
    "unclear date": (f"{OWN}On 06/11/2023 09:12, Bo wrote:\n> {OLD}", "11-16 ?"),
    "Outlook": (
        f"{OWN}-----Original Message-----\n{FIELDS}{OLD}\n{FIELDS.replace('9,', '2,')}{OLD}",
        "11-16 10-08 10-01",
    ),
    "Gmail": (
        f"{OWN}---------- Forwarded message ---------\nFrom: Bo\nDate: Mon, Oct 9, 2023 at 4:05 PM\n"
        f"Subject: A wall that\nwraps\nTo: Ann\n\n{OLD}",
        "11-16 10-08",
    ),
    "Apple": (
        f"{OWN}Begin forwarded message:\n\n> From: Bo\n> Subject: Wall\n"
        f"> Date: 9 October 2023 at 16:05:00 BST\n>\n> {OLD}\n{OWN}",
        "11-16 10-08 11-16",
    ),
    "a story": (f"On 3 May 1920 the judge wrote:\nNo.\n\n{OWN}", "11-16"),
    "a journey": (f"From: Leeds\nTo: York\n\n{OWN}", "11-16"),
}


@pytest.mark.parametrize("kind", THREADS)
def test_each_quoted_mail_has_its_own_date(kind):
    body, expected = THREADS[kind]
    assert yesterdays(read("a.eml", mail(body))) == expected


def test_quotes_in_html():
    quote = "<div>On Mon, 6 Nov 2023 at 09:12, Bo wrote:<br></div><blockquote><pre>It fell yesterday.</pre>"
    found = read("a.eml", mail(f"<div>{OWN}</div>{quote}</blockquote><p>{OWN}</p>", "text/html"))
    assert yesterdays(found) == "11-16 11-05 11-16"


def test_a_thread_that_is_pasted_without_its_header():
    found = as_document(THREADS["Gmail"][0], "1", "here")
    assert (found.date, yesterdays(found)) == (None, "? 10-08")


def test_every_inline_text_is_read_once(caplog):
    inner, outer = EmailMessage(), EmailMessage()
    inner["Date"], outer["Date"] = "Mon, 9 Oct 2023 23:00:00 -0700", "Fri, 17 Nov 2023 10:00:00 +0000"
    inner.set_content(" ")
    inner.add_alternative(f"<p>{OLD}</p>", subtype="html")
    outer.set_content("It rained.")
    outer.add_alternative("<p>It rained.</p>", subtype="html")
    outer.add_attachment(b"..", "image", "png", filename="wall.png", disposition="inline")
    outer.add_attachment(inner)
    outer.add_attachment(OWN, disposition="inline")
    outer.add_attachment("It was filed.", filename="notes.txt")
    found = read("a.eml", bytes(outer))
    assert found.text == "It rained.\n\nIt fell yesterday.\n\nWe met yesterday."
    assert yesterdays(found) == "10-08 11-16" and "'wall.png', 'notes.txt'" in caplog.text


def test_a_forwarded_mail_in_base64():
    inner = base64.encodebytes(mail(OLD).replace(b"17 Nov", b"10 Nov")).decode()
    assert yesterdays(read("a.eml", mail(inner, "message/rfc822", "base64"))) == "11-09"


@pytest.mark.parametrize(
    ("options", "body"),
    [
        ("", "We met \r\n From noon.\r\n> It \r\n> fell.\r\n"),
        ("; DelSp=Yes", "We m \net From noon.\n> It  \n> fell."),
    ],
)
def test_flowed_text_is_joined(options, body):
    assert (
        read("a.eml", mail(body, f"text/plain; format=flowed{options}")).text
        == "We met From noon.\n\nIt fell."
    )


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [("koi8-r", "koi8-r", "Пётр"), ("iso-8859-2", "iso-8859-2", "Łódź"), ("iso-8859-1", "cp1252", "“Zoë”")],
)
def test_the_declared_charset_is_used(declared, actual, text, caplog):
    content = mail(text, f"text/plain; charset={declared}", encoding=actual)
    assert read("a.eml", content).text == read("saved", content).text == text and not caplog.text
    assert as_document(content.decode(actual), "1", "here").text == text


@pytest.mark.parametrize("attached", [False, True])
def test_wherever_a_mail_is_cut_off_no_base64_is_read(attached, caplog):
    text, message = "Zoë walked to the mill, and found it shut. " * 3, EmailMessage()
    message["From"] = "ann@example.org"
    message.set_content(text, cte="base64")
    if attached:
        message.add_attachment(bytes(90), "image", "png")
    whole = bytes(message)
    for size in range(whole.index(b"Wm/"), len(whole) - 2):
        caplog.clear()
        try:
            found = read("a.eml", whole[:size]).text
        except InputError as error:
            assert "cut off" in str(error)
        else:  # a cut at the end of a line leaves a whole mail
            assert text.startswith(found.rstrip("\n-=0123456789"))  # which half a boundary may add
            assert "cut off" in caplog.text or whole[size - 1] in b"\n="


def test_base64_whose_header_is_lost_is_named(caplog):
    found = read("a.eml", mail("It fell.\n" + base64.encodebytes(bytes(range(200))).decode()))
    assert found.text == "It fell." and "encoded data" in caplog.text
