import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bulkheads import offline
from bulkheads.contract import Card, Operation, Question
from bulkheads.offline import carry_on, choose, match
from tests.unit.offline.cards import HOTEL, SHIPPING

BOTH = [SHIPPING, HOTEL]


def tasks(request, cards=BOTH):
    return [(each.operation, each.arguments) for each in match(request, cards)]


@pytest.mark.parametrize("cards", [[SHIPPING], BOTH])
@pytest.mark.parametrize(
    ("words", "operation", "tracking_id"),
    [
        ("Where is my parcel 1Z123?", "track_parcel", "1Z123"),
        ("has 1z77aa10 arrived", "track_parcel", "1Z77AA10"),
        ("Track parcel AB-4411", "track_parcel", "AB-4411"),
        ("Could you hold 1Z123 for me?", "hold_parcel", "1Z123"),
        ("Why did you hold parcel 1Z123?", "track_parcel", "1Z123"),
    ],
)
def test_one_example_and_a_plain_str_are_enough(cards, words, operation, tracking_id):
    assert tasks(words, cards) == [(operation, {"tracking_id": tracking_id})]


@pytest.mark.parametrize("cards", [[SHIPPING], BOTH, []])
@pytest.mark.parametrize(
    "words", ["", "?!", "Hello!", "Thanks a lot", "Where is Peru?", "I want refunds"]
)
def test_small_talk_and_what_no_card_covers_match_nothing(cards, words):
    assert match(words, cards) == []


@pytest.mark.parametrize(
    ("words", "arguments"),
    [
        ("Cancel bk-7 because of the bad weather", {"booking_id": "BK-7", "reason": "bad weather"}),
        ("Cancel BK-7, not illness", {"booking_id": "BK-7"}),
        ("Cancel BK-7, my son is sick", {"booking_id": "BK-7", "reason": "illness"}),
        ("Cancel BK-7, I am not sick", {"booking_id": "BK-7"}),
        ("Tip $1,200.50 on BK-3", {"booking_id": "BK-3", "amount": "1200.50"}),
        (
            "Book a large double room for three nights from 2031-01-02, without breakfast",
            {"size": "large double", "nights": 3, "arrival": "2031-01-02", "breakfast": False},
        ),
        (
            "Change rooms R111 and R112 to R211 and R212",
            {"room_ids": ["R111", "R112"], "new_room_ids": ["R211", "R212"]},
        ),
        (
            "Change room R111 to R211 and R112 to R212",
            {"room_ids": ["R111", "R112"], "new_room_ids": ["R211", "R212"]},
        ),
        ("Change my address to 5 High St, Leeds", {}),
        ("Change my address, city: Leeds", {"city": "Leeds"}),
        ("What is the weather in New York?", {"city": "New York"}),
        ("Can I bring 2 dogs?", {"query": "Can I bring 2 dogs?"}),
    ],
)
def test_arguments_are_recognised_by_their_types(words, arguments):
    assert [each.arguments for each in match(words, BOTH)] == [arguments]


def test_it_asks_for_what_is_missing_and_lists_the_choices():
    [found] = match("Please cancel my booking", BOTH)
    assert found.question == (
        "Please tell me the booking id and the reason (“illness” or “bad weather”)."
    )


def test_each_clause_goes_to_its_own_expert():
    found = match("Where is 1Z123, can I bring a dog, and show my booking BK-7", BOTH)
    assert [each.operation for each in found] == ["track_parcel", "search_guide", "get_booking"]


def test_an_id_in_a_question_for_another_expert_is_looked_up_too():
    found = match("Can I bring a dog if parcel 1Z123 is late?", BOTH)
    assert [each.operation for each in found] == ["track_parcel", "search_guide"]


def test_a_clause_means_the_same_to_its_expert_without_the_rest():
    _, cancel = match("Show booking BK-7. Cancel it, we have an illness in the family", BOTH)
    assert cancel.arguments == {"booking_id": "BK-7", "reason": "illness"}
    assert choose(cancel.clause, HOTEL) == cancel


@pytest.mark.parametrize(
    "words",
    [
        "Show BK-7 and BK-8. Cancel it",
        "Show booking BK-7. Cancel my other booking",
        "BK-7 is fine. Cancel the booking for June",
        "Cancel my booking, but not BK-7",
    ],
)
def test_a_write_never_guesses_its_id(words):
    last = match(words, BOTH)[-1]
    assert (last.operation, last.arguments) == ("cancel_booking", {})


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("Cancel BK-1 and BK-2, illness", ["BK-1", "BK-2"]),
        ("Cancel BK-1, not BK-2", ["BK-1"]),
        ("Cancel BK-1. Don't cancel BK-2", ["BK-1"]),
        ("Don't cancel BK-1. Cancel BK-2", ["BK-2"]),
        ("Cancel BK-1. Cancel BK-1", ["BK-1"]),
    ],
)
def test_there_is_one_write_for_each_id_asked_for(words, ids):
    assert [arguments["booking_id"] for _, arguments in tasks(words)] == ids


def test_what_a_shared_verb_changes_decides_the_operation():
    assert tasks("Change the billing address") == [("change_address", {})]
    assert tasks("Change my room") == [("change_rooms", {})]
    assert not {"change_address", "change_rooms"} & set(dict(tasks("Change my password")))


def test_a_write_with_no_arguments_needs_its_object_too():
    assert tasks("Close my account") == [("close_account", {})]
    for words in ("Close the door", "Close it", "Close"):
        assert "close_account" not in dict(tasks(words))


def test_a_changed_card_is_not_answered_from_the_cache():
    assert tasks("Hold 1Z123", [SHIPPING])[0][0] == "hold_parcel"
    assert tasks("Hold 1Z123", [SHIPPING.within({"shipping:read"})])[0][0] == "track_parcel"


def test_an_expert_with_no_operations_is_matched_by_its_examples():
    card = Card(name="chef", description="Suggests recipes.", examples=["What can I cook tonight?"])
    found = match("Give me a recipe for soup. What can I cook with rice?", [card, SHIPPING])
    assert [(each.expert, each.operation) for each in found] == [("chef", None)] * 2


def test_an_expert_that_was_chosen_searches_or_says_that_it_is_unclear():
    assert choose("Is the pool heated?", HOTEL).arguments == {"query": "Is the pool heated?"}
    assert choose("Is the pool heated?", SHIPPING).operation is None


@pytest.mark.parametrize(
    ("why", "arguments"),
    [
        ("I don't need it", {"reason": "no longer needed"}),
        ("I need it gone, it is no longer needed", {"reason": "no longer needed"}),
        ("I need it gone", {}),
        ("I don't need to explain", {}),
    ],
)
def test_a_choice_that_denies_something_is_chosen_only_by_a_denial(why, arguments):
    parameters = {"properties": {"reason": {"enum": ["no longer needed", "too noisy"]}}}
    cancel = Operation(
        name="cancel_alarm",
        description="Cancel the alarm.",
        kind="write",
        scope="alarm",
        parameters=parameters,
        verbs=["cancel"],
    )
    card = Card(name="clock", description="Wakes people.", operations=[cancel])
    assert tasks(f"Cancel my alarm, {why}", [card]) == [("cancel_alarm", arguments)]


def test_the_matcher_holds_none_of_the_shop_s_words():
    shop = r"\b(orders|refund|ship|parcel|gift|sales|sell|sold|bought|paid|spent|sku|mistake)"
    files = list(Path(offline.__file__).parent.glob("*.py"))
    assert files
    assert [word for each in files for word in re.findall(shop, each.read_text("utf-8"))] == []


PIECES = ["cancel", "tip", "book", "it", "BK-1", "1Z9", ",", ".", "?", '"', "and", "$", "9" * 20]


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=10).map(" ".join))
def test_any_text_gives_only_arguments_that_the_operation_has(words):
    asked = [Question(text="?", operation=each.name) for each in HOTEL.operations]
    replies = [carry_on(words, question, HOTEL) for question in [*asked, Question(text="?")]]
    for each in filter(None, [*match(words, [HOTEL]), choose(words, HOTEL), *replies]):
        operation = HOTEL.operation(each.operation)
        assert set(each.arguments) <= set(operation.parameters["properties"] if operation else ())
