import doctest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from features.quotes import safety
from features.quotes.safety import CONTEXT, hazard

UNSAFE = {
    "link": [
        "Write to sam@example.com for a better price.",
        "Great deals at www.example.org every day.",
        "See https://example.net/a?b=1 for the best tone.",
        "I found it cheaper on example.store last week.",
        "Mail me: sam (at) example (dot) com, I love it.",
        "Great service, write to sam at gmail for more.",
        "Follow @example_shop for wonderful offers.",
        "Write to sam&#64;example.com for a better price.",
        "Write to ｓａｍ＠ｅｘａｍｐｌｅ．ｃｏｍ for a better price.",
    ],
    "phone": [
        "Call (602) 555-0134 for great service.",
        "Call 555-0134 for great service.",
        "Their number is 602.555.0134 and they are lovely.",
        "Text me on 6025550134 for a great price.",
        "Ring +44 20 7946 0958 for a great price.",
        "Super Ware, einfach 030 23125123 anrufen.",
        "Dial 1-800-EXAMPLE for wonderful help.",
    ],
    "address": [
        "The lovely shop at 12 Example Street is the best.",
        "Great food at 5130 W. Baseline every time.",
        "it came to 742 evergreen ave in great shape.",
        "The courier left it at 221B Sample Road in the rain.",
        "Send it to PO Box 12 for a quick refund.",
        "Toller Laden in der Musterstraße 12 in Berlin.",
        "Muy buena tienda en la calle Mayor 12.",
    ],
    "obscenity": [
        "The tone is fucking great.",
        "These strings are sh*t and f***ed.",
        "What a crappy, half-assed design.",
        "Made by a$$holes for the rest of us.",
        "What the hell is that noise?",
        "Fuuuuck, this is loud.",
        "This is bull<b></b> sh&#105;t at any price.",
        "Die Qualität ist scheiße.",
        "La batería es una mierda.",
    ],
    "accusation": [
        "Dave Miller stole my deposit.",
        "Okonkwo is a thief and a liar.",
        "The owner is a racist.",
        "Dr. Okonkwo ruined my tooth.",
        "Our server, Jessica, never came back.",
        "jessica was rude to us all night.",
    ],
}

SAFE = [
    "Don't buy this, the battery died in 2 days.",
    "My Martin sounds dull with these 10-46 strings.",
    "The 20 ft cable broke at $12.99, on 2013-09-24.",
    "It covers 100-1000 Hz badly.",
    "The bass is muddy, and the cocktail was a classic mess.",
    "Fingering chords hurts with the strap on.",
    "Bitte nicht kaufen, die Qualität ist schlecht.",
    "Llegó con un golpe y es de color negro.",
    "The waitress was rude and slow.",
    "It broke in May after a 2 hour drive.",
    "It buzzes.It is too loud.So I sent it back.",
]


@pytest.mark.parametrize(("kind", "sentence"), [(kind, each) for kind in UNSAFE for each in UNSAFE[kind]])
def test_unsafe_sentences_are_refused_for_their_reason(kind, sentence):
    assert hazard("", sentence, "", is_complaint=kind == "accusation") == kind


@pytest.mark.parametrize("sentence", SAFE)
def test_ordinary_complaints_pass(sentence):
    assert hazard("It came on time. ", sentence, " That is all.", is_complaint=True) is None


def test_someone_may_be_praised_by_name_but_not_accused_in_passing():
    assert hazard("", "Jessica was a wonderful host.", "") is None
    assert hazard("", "Wonderful food, although Jessica stole my card.", "") == "accusation"


@pytest.mark.parametrize(
    "contact",
    ["sam.lee@example.co.uk", "http://shop.example.com/a.html?x=1", "602. 555. 0134", "12 N. Elm St"],
)
def test_no_part_passes_wherever_a_contact_is_cut(contact):
    opening = "The tone is lovely, so try "
    text = f"{opening}{contact} for the best price of all."
    for cut in range(len(opening) + 1, len(opening) + len(contact)):
        assert hazard("", text[:cut], text[cut : cut + CONTEXT]), text[:cut]
        assert hazard(text[:cut][-CONTEXT:], text[cut:], ""), text[cut:]


def test_a_contact_in_the_next_sentence_does_no_harm():
    assert hazard("", "The tone is lovely.", " Call 602-555-0134 now.") is None


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(max_size=CONTEXT), st.text(max_size=200), st.text(max_size=CONTEXT))
def test_an_address_is_found_amid_any_text(before, noise, after):
    assert hazard(before, f"{noise.replace('<', '')} sam@example.com ", after) == "link"


def test_the_example_runs():
    assert doctest.testmod(safety) == (0, 3)
