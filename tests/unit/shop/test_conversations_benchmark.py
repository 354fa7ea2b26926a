"""The benchmark of conversations: its caches, its script, and a case through two systems."""

from dataclasses import astuple, replace
from functools import partial

import pytest

from benchmarks.conversations import caches
from benchmarks.conversations.bill import Bill
from benchmarks.conversations.caches import Cache, Charge
from benchmarks.conversations.cases import Use, read_cases
from benchmarks.conversations.chats import OurChat, PeerChat
from benchmarks.conversations.play import play
from benchmarks.conversations.providers import Anthropic, Bedrock, OpenAI
from benchmarks.conversations.script import check_ids
from benchmarks.conversations.shop import run_shop, team_of
from benchmarks.peers import one_agent


def cached(*texts):
    bill = Bill(lambda text: list(text.encode()))
    bill.add([{"messages": text} for text in texts])
    return bill.cached


def test_the_longest_prefix_shared_with_any_earlier_request_is_cached_unless_it_is_short():
    long, envelope = "a" * 2_000, len('{"messages":"')
    assert cached(f"{long}b", "z", f"{long}c") == envelope + 2_000
    assert cached(f"b{long}", f"c{long}") == 0
    assert cached(f"{long[:900]}b", f"{long[:900]}c") == 0


def charges(rule, *requests, shortest=10):
    """Each block has ten tokens. Returns what each request read, wrote and left uncached."""
    cache = Cache(shortest, lambda _: 10)
    return [astuple(cache.charge(rule(each))) for each in requests]


def text(words, **mark):
    return {"type": "text", "text": words, **mark}


def user(*parts):
    return {"role": "user", "content": list(parts)}


def turns(count):
    return [user(text(str(n))) for n in range(count)]


def to_openai(facts, *items, mark=True, **more):
    marks = {"prompt_cache_breakpoint": {"mode": "explicit"}} if mark else {}
    system = {"role": "system", "content": [text("rules", **marks), text(facts)]}
    return {"input": [system, *items], **more}


def to_anthropic(facts, *messages, mark_end=True):
    mark = {"cache_control": {"type": "ephemeral"}}
    request = {"system": [text("rules", **mark), text(facts)], "messages": list(messages)}
    return request | (mark if mark_end else {})


def to_bedrock(facts, *parts, mark=True):
    points = [{"cachePoint": {"type": "default"}}] * mark
    system = [{"text": "rules"}, *points, {"text": facts}]
    return {"system": system, "messages": [user(*parts, *points)]}


def test_a_read_costs_a_tenth_and_a_write_a_quarter_more():
    assert (Charge(read=1_000, written=100) + Charge(uncached=7)).billed == 232


def test_openai_shares_a_part_of_a_message_between_users_only_up_to_a_breakpoint():
    for mark, second in [(True, (10, 20, 0)), (False, (0, 30, 0))]:
        requests = [to_openai(name, *turns(1), mark=mark) for name in ("Ann", "Bo")]
        assert charges(caches.openai, *requests) == [(0, 30, 0), second]


def test_openai_looks_back_over_twenty_ends_of_messages_but_not_into_a_message():
    def after_one_turn(*items):
        return charges(caches.openai, to_openai("Ann", *turns(1)), to_openai("Ann", *items))[1]

    assert after_one_turn(*turns(21)) == (30, 200, 0)
    assert after_one_turn(*turns(22)) == (10, 230, 0)
    assert after_one_turn(user(text("0"), text("more"))) == (10, 30, 0)


def test_openai_writes_up_to_the_last_result_unless_only_explicit_breakpoints_are_asked_for():
    call = {"type": "function_call", "call_id": "a", "name": "look", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": "a", "output": "found"}
    request = to_openai("Ann", *turns(1), call, result, {"role": "assistant", "content": "So"})
    assert charges(caches.openai, request) == [(0, 50, 10)]
    explicit = request | {"prompt_cache_options": {"mode": "explicit"}}
    assert charges(caches.openai, explicit, explicit) == [(0, 10, 50), (10, 0, 50)]


def test_anthropic_reads_only_what_an_earlier_request_wrote_at_a_mark():
    first = to_anthropic("Ann", {"role": "user", "content": "0"})
    later, other = to_anthropic("Ann", *turns(2)), to_anthropic("Ann", user(text("other")))
    assert charges(caches.anthropic, first, later, other) == [(0, 30, 0), (30, 10, 0), (10, 20, 0)]
    assert charges(caches.anthropic, to_anthropic("Ann", *turns(1), mark_end=False)) == [
        (0, 10, 20)
    ]


def test_anthropic_looks_back_over_twenty_positions_and_a_run_of_results_is_one():
    def after_one_turn(*messages):
        requests = to_anthropic("Ann", *turns(1)), to_anthropic("Ann", *messages)
        return charges(caches.anthropic, *requests)[1]

    assert after_one_turn(*turns(20)) == (30, 190, 0)
    assert after_one_turn(*turns(21)) == (10, 220, 0)
    results = [{"type": "tool_result", "tool_use_id": "a", "content": "found"}] * 30
    assert after_one_turn(*turns(1), user(*results)) == (30, 300, 0)


def test_bedrock_caches_only_up_to_a_cache_point_and_looks_back_over_twenty_blocks():
    said, result = {"text": "0"}, {"toolResult": {"toolUseId": "a", "content": [{"text": "found"}]}}
    assert charges(caches.bedrock, *[to_bedrock("Ann", said, mark=False)] * 2) == [(0, 0, 30)] * 2
    for count, second in [(19, (30, 190, 0)), (20, (10, 220, 0))]:
        requests = to_bedrock("Ann", said), to_bedrock("Ann", said, *[result] * count)
        assert charges(caches.bedrock, *requests) == [(0, 30, 0), second]


def test_a_prefix_under_the_least_length_is_neither_written_nor_read():
    requests = [to_anthropic(*each) for each in [("Ann", *turns(1)), ("Ann", *turns(2))]]
    requests.append(to_anthropic("Bo", *turns(2)))
    assert charges(caches.anthropic, *requests, shortest=40) == [(0, 0, 30), (0, 40, 0), (0, 40, 0)]


def test_the_script_may_not_use_an_id_that_its_request_does_not_show():
    messages = [{"role": "system", "content": "such as 22"}, {"role": "tool", "content": "#W1 11"}]
    check_ids([Use("return_items", {"order_id": "#W1", "item_ids": ["11"]})], messages)
    with pytest.raises(AssertionError, match="uses 22"):
        check_ids([Use("return_items", {"order_id": "#W1", "item_ids": ["11", "22"]})], messages)


async def test_a_conversation_takes_fewer_calls_than_one_agent_and_must_end_right(retail, model):
    case = read_cases(retail)[0]
    async with run_shop(model) as shop:
        orders, team = shop.experts["orders"], await team_of(shop, model.url)
        await play(case, PeerChat(one_agent, team, case), orders, model)
        theirs = len(model.requests)
        await play(case, OurChat(shop, case), orders, model)
        assert len(model.requests) < theirs

        moved = replace(case, after=case.after | {"default_zip": "00000"})
        with pytest.raises(AssertionError, match="ended in"):
            await play(moved, OurChat(shop, case), orders, model)


@pytest.mark.parametrize("kind", [OpenAI, Anthropic, Bedrock])
async def test_both_systems_send_each_users_facts_and_reuse_the_shared_prompt(retail, kind):
    cases = list({each.customer: each for each in read_cases(retail)}.values())[:2]
    with kind() as provider:
        async with run_shop(provider.chat()) as shop:
            team = await team_of(shop, provider.url)
            for open_chat in partial(PeerChat, provider.one_agent, team), partial(OurChat, shop):
                cache, reads = Cache(provider.shortest, lambda b: len(str(b.sent)) // 3), []
                for case in cases:
                    await play(case, open_chat(case), shop.experts["orders"], provider)
                    assert case.facts["preferences"] in str(provider.requests[0])
                    reads.append([cache.charge(provider.rule(r)).read for r in provider.requests])
                assert reads[0][0] == 0
                assert 0 < reads[1][0] < reads[1][1] < reads[1][2]
