"""Each event's clause and status."""

import pytest
from marked_texts import document

from jtemporal.chronology.clauses import with_clauses
from jtemporal.report.wording import clause_parts


@pytest.mark.parametrize(
    ("status", "text"),
    [
        *(
            ("negated", x)
            for x in ("It did not {x}.", "It hasn’t yet been {x}.", "Nobody was {x}.", "He failed to {x}.")
        ),
        *(("negated", x) for x in ("No charges were {x}.", "It will never {x}.", "It did not {a} or {x}.")),
        *(
            ("possible", x)
            for x in ("It may {x}.", "It could soon be {x}.", "They plan to {x}.", "If it {x}, we go.")
        ),
        *(
            ("possible", x)
            for x in ("He asked the mayor to {x}.", "It was supposed to {x}.", "We tried to {x}.")
        ),
        *(
            ("stated", x)
            for x in ("It will {x}.", "In May {x} began.", "It not only {x}.", "If it {a} we {x}.")
        ),
        *(("stated", x) for x in ("It did not {a}, but {x}.", "It did not. {x} came.", "He managed to {x}.")),
    ],
)
def test_status(status, text):
    assert with_clauses(document(text)).events[-1].status == status


@pytest.mark.parametrize(
    ("status", "text"),
    [
        ("alleged", "The suit alleges that the firm, in May 2020, {dumped} waste."),
        ("alleged", "The suit alleges that it {a} waste, and that it {hid} this."),
        ("stated", "It closed due to {flooding}."),
        ("stated", "The delay was due to {floods}."),
        ("alleged", "The union claims the foreman {hid} the report."),
        ("alleged", "She was acquitted of {forging} it."),
        ("possible", "Had the crew {waited}, all would be well."),
        ("alleged", "The driver allegedly {a} the light and {fled}."),
        ("alleged", "Reportedly, the keeper {left} the gate open."),
        ("alleged", "She is accused of {taking} the cash."),
        ("alleged", "He was charged with {smuggling} birds."),
        ("alleged", "Neighbours claimed he {burned} the fence."),
        ("alleged", "Police looked into the alleged {theft}."),
        ("alleged", "The clerk {altered} the ledger, according to the indictment."),
        ("alleged", "The clerk {altered} the ledger, prosecutors allege."),
        ("alleged", "She did not deny that she had {signed} it."),
        ("negated", "She denied that the plant had {closed}."),
        ("negated", "The club denies {paying} the agent."),
        ("negated", "He denied on Monday that he {lied}."),
        ("negated", "They denied reports that the dam {burst}."),
        ("negated", "He denied any {involvement}."),
        ("stated", "The suit {alleges} fraud."),
        ("stated", "She {denied} that it closed."),
        ("stated", "The storm claimed nine lives and {flooded} the town."),
        ("stated", "The judge denied the motion and {set} a date."),
        ("stated", "He was denied bail and {went} to prison."),
        ("stated", "He denied that he lied, but the board {fired} him."),
        ("stated", "He allegedly stole a car and was {arrested}."),
        ("stated", "The alleged thief {appeared} in court."),
        ("stated", "She claimed that it leaked. The landlord {came}."),
    ],
)
def test_allegations_and_denials(status, text):
    assert with_clauses(document(text)).events[-1].status == status


@pytest.mark.parametrize(
    ("marked", "argument", "clause"),
    [
        ("The backup {ran} at 03:15, as usual.", "at 03", "The backup ran at 03:15"),
        ("The general {took} his own life. It ended.", "The general", "The general took his own life"),
        ("It {cost} 1,200 euros; nobody minded.", "It", "It cost 1,200 euros"),
        ("She {left} on May 5, 2019, by train.", "on May 5", "She left on May 5, 2019"),
        ("Hardly any guests {stayed} in the U.S.", "guests", "Hardly any guests stayed in the U.S."),
        ("We {sold} salt and pepper.", "salt", "We sold salt and pepper"),
        ("We {sold} salt and {left}.", "salt", "We sold salt"),
        ("It rained, but the crew {sailed} before dawn broke.", "the crew", "the crew sailed"),
    ],
)
def test_a_clause_ends_where_the_grammar_does_wherever_its_arguments_end(marked, argument, clause):
    text = document(marked)
    start = text.text.index(argument)
    assert with_clauses(text, [[(start, start + len(argument))], []]).events[0].clause == clause


def test_a_clause_that_must_be_cut_says_so_and_keeps_its_word():
    text = with_clauses(document("very " * 500 + "{fell}" + " far" * 500))
    left, word, right = clause_parts(text.text, text.events[0])
    assert (left, word, right) == ("…" + "very " * 20, "fell", " far" * 20 + "…")
    assert text.events[0].clause == left + word + right
