"""The `python` blocks of docs/from-one-agent.md, run as this module, which so has their tests."""

import re

from langchain_openai import ChatOpenAI

from bulkheads.testing import ScriptedModel
from examples import hotel
from tests.fleets import ROOT

page = (ROOT / "docs/from-one-agent.md").read_text()
blocks = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
exec("\n".join(blocks))


async def test_the_three_experts_have_all_of_the_agents_tools_in_ten_lines_each():
    with ScriptedModel("Hello.") as model:
        agent = hotel.make_agent(ChatOpenAI(model="m", base_url=model.url, api_key="none"))
        await agent.ainvoke({"messages": ["Hi"]})
    tools = sorted(each["function"]["name"] for each in model.requests[0]["tools"])
    experts = [globals()[name] for name in ("stays", "bills", "desk")]
    assert sorted(op.name for each in experts for op in each.card.operations) == tools
    assert len(tools) == 20
    assert all(len(each.splitlines()) <= 10 for each in blocks[0].split("\n\n")[1:])
