import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from darlib.text.markup import to_text
from tests.text.test_markup import text

OWN = "It still trips the fuse."
ATTRIBUTIONS = [
    "On Mon, 6 Jan 2020 at 10:00, Ann Lee <ann@example.org> wrote:",
    "On Mon, Jan 6, 2020 at 10:00 AM Ann Lee <\nann@example.org>\nwrote:",
    "Am 06.01.2020 um 10:00 schrieb Ann Lee:",
    "Le 06/01/2020 à 10:00, Ann Lee a écrit\xa0:",
    "El lun, 6 ene 2020 a las 10:00, Ann (<ann@example.org>) escribió:",
    "пн, 6 янв. 2020 г. в 10:00, Ann <ann@example.org>:",
    "Ann Lee <ann@example.org> 于2020年1月6日周一 上午10:00写道：",
    "2020-01-06 10:00 GMT+01:00 Ann Lee <ann@example.org>:",
    "Ann Lee writes:",
    "Quoting Ann Lee <ann@example.org>:",
]
COPIES = [
    "-----Original Message-----\nFrom: Ann\nSent: Monday\n\nThat worked.",
    "_" * 32 + "\nFrom: Ann <ann@example.org>\nSent: 06 January 2020 10:00\nTo: list\n\nThat worked.",
    "Von: Ann\nGesendet: Montag, 6. Januar 2020 10:00\nAn: list\nBetreff: Kettle\n\nThat worked.",
    "On 6 Jan 2020, at 10:00, Ann <ann@example.org> wrote:\n\nThat worked.",
]
BOILERPLATE = [
    "-- \nAnn Lee\nThe kettle is a lie.",
    "--\nAnn Lee\nhttps://example.org",
    "Ann Lee, PhD\nDepartment of Tea\nTel: +1 555 010 0000",
    "\t[[alternative HTML version deleted]]",
    "Sent from my iPhone",
    "-- \nSent from my phone.",
    "_" * 40 + "\nhelp@example.org mailing list\nhttps://example.org/mailman/listinfo/help",
    "-------------- next part --------------\nAn HTML attachment was scrubbed...\nURL: <http://example.org/a.html>",
    "This email is confidential. If you are not the intended recipient, notify the sender.",
]


@pytest.mark.parametrize("prefix", ["> ", "| ", " Ann> "])
@pytest.mark.parametrize("attribution", ATTRIBUTIONS)
def test_an_attribution_goes_with_its_quotation(attribution, prefix):
    assert text(f"{OWN}\n\n{attribution}\n{prefix}That worked.\n{prefix}Thanks!", "email") == f"{OWN}\n[quote]"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("copy", COPIES)
def test_an_appended_copy_is_a_quotation(copy, newline):
    assert text(f"{OWN}\n\n{copy}".replace("\n", newline), "email") == f"{OWN}\n[quote]"


@pytest.mark.parametrize("above", ["", "Sent from my phone\n", "Hi Ann,\n", "My answers are inline.\n"])
def test_what_is_written_under_a_copy_stays_where_the_top_points_to_it(above):
    assert text(f"{above}\n{COPIES[0]}\n\n{OWN}", "email").endswith(OWN)


@pytest.mark.parametrize("boilerplate", BOILERPLATE)
def test_boilerplate_goes(boilerplate):
    assert text(f"{OWN}\n\n{boilerplate}", "email") == OWN


@pytest.mark.parametrize(
    "body",
    [
        "Two ideas.\n--\nThe first is that it is the cable.",
        "This is what the maintainer wrote:\nPlease fix the examples.",
        "Sent from my laptop it works, but not from the server.",
        "The header says\nFrom: root\nand nothing else.",
        "It fails with this address:\nAnn Lee\nDepartment of Tea\nTel: +1 555 010 0000",
        "Why does the mailing list drop my attachment?",
    ],
)
def test_the_writers_own_words_stay(body):
    assert text(body, "email") == body


def test_a_postscript_under_the_signature_stays():
    assert text(f"{OWN}\n-- \nAnn\n\nP.S. It is new.", "email") == f"{OWN}\nP.S. It is new."


def test_a_disclaimer_takes_no_line_above_it():
    assert text(f"Hello,\n\n{OWN}\n{BOILERPLATE[-1]}", "email") == f"Hello,\n{OWN}"


def test_a_session_is_code():
    assert text("I ran\n> x <- boil(1)\n> print(x)\nand it fails.", "email") == "I ran\n[code]\nand it fails."


QUOTATIONS = st.sampled_from(["> Quoted", ">> Quoted\n>\n> Quoted", *(f"{one}\n> Quoted" for one in ATTRIBUTIONS)])


@given(st.lists(st.tuples(st.lists(QUOTATIONS, max_size=4), st.sampled_from(BOILERPLATE)), max_size=4))
def test_answers_between_quotations_stay(mails):
    answers = [[f"I think that it is number {n}." for n in range(len(quotations))] for quotations, _ in mails]
    bodies = [
        "\n\n".join([OWN, *(line for pair in zip(quotations, own, strict=True) for line in pair), boilerplate])
        for (quotations, boilerplate), own in zip(mails, answers, strict=True)
    ]
    found = to_text(pa.array(bodies, pa.string()), pa.repeat("email", len(bodies)))
    assert found.to_pylist() == ["\n[quote]\n".join([OWN, *own]) for own in answers]
