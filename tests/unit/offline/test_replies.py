import pytest

from bulkheads.contract import Question
from bulkheads.offline import carry_on
from tests.unit.offline.cards import HOTEL

BOOKING = {"booking_id": "BK-7"}
ROOM = {"size": "single", "arrival": "2031-01-02"}


def reply(words, operation, arguments, request=""):
    question = Question(text="?", request=request, operation=operation, arguments=arguments)
    return carry_on(words, question, HOTEL)


@pytest.mark.parametrize(
    ("operation", "known", "words", "added"),
    [
        ("cancel_booking", BOOKING, "illness", {"reason": "illness"}),
        ("cancel_booking", BOOKING, "The second one", {"reason": "bad weather"}),
        ("cancel_booking", BOOKING, "Cancel it for illness", {"reason": "illness"}),
        ("cancel_booking", {}, "It's bk-7, illness", BOOKING | {"reason": "illness"}),
        ("cancel_booking", {"reason": "illness"}, "Booking BK-7", BOOKING),
        ("book_room", ROOM, "4", {"nights": 4}),
        ("change_address", {}, "city: Ely, street: 5 Mews", {"street": "5 Mews", "city": "Ely"}),
        ("change_address", {"street": "5 High St"}, "Leeds", {"city": "Leeds"}),
        ("search_guide", {}, "Is there a pool?", {"query": "Is there a pool"}),
        # The operation itself asked, about an optional argument.
        ("book_room", ROOM | {"nights": 4}, "no", {"breakfast": False}),
        ("change_address", {"street": "5 High St", "city": "Leeds"}, "Third", {"floor": "Third"}),
    ],
)
def test_a_reply_completes_the_operation(operation, known, words, added):
    found = reply(words, operation, known)
    assert (found.operation, found.arguments, found.question) == (operation, known | added, None)


@pytest.mark.parametrize("words", ["too expensive", "BK-8"])
def test_a_reply_that_leaves_something_open_is_asked_again(words):
    assert "“illness” or “bad weather”" in reply(words, "cancel_booking", BOOKING).question


@pytest.mark.parametrize(
    "words",
    [
        "Never mind",
        "no",
        "Thanks!",
        "Don't cancel it, the illness is over",
        "What happens if I cancel for illness?",
        "Show booking BK-8",
        "Where is my parcel?",
    ],
)
def test_another_request_or_a_change_of_heart_is_no_answer(words):
    assert reply(words, "cancel_booking", BOOKING) is None


def test_a_question_is_not_taken_for_free_text():
    assert reply("Where is my parcel?", "change_address", {"street": "5 High St"}) is None


def test_a_new_command_keeps_none_of_the_old_one_s_arguments():
    found = reply("Cancel my other booking, illness", "cancel_booking", BOOKING)
    assert found.arguments == {"reason": "illness"}


def test_with_no_operation_yet_the_reply_chooses_one_and_the_request_gives_its_id():
    found = reply("Cancel it", None, {}, request="Something about BK-7")
    assert (found.operation, found.arguments) == ("cancel_booking", BOOKING)
    assert reply("Tell me a joke", None, {}, request="Something about BK-7") is None
