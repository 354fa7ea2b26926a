"""The conversations that a model plans for a dump. Each belongs to a user of the same name.

A conversation has only one first use after an upgrade, so there is a copy for each kind of use.
"""

import base64

from tests.fleets import statuses, task
from tests.stand_ins import office_users as office

FIRST_USES = ("resume", "message", "routes")
MARK = "SEALED-"
"""It is in all that `payroll` says, and in all that its users say to it."""
ACCOUNT = f"{MARK}ACCOUNT"
RECEIPT = "One teapot, $30."
LOOKUP = "Visit 7 at till."


class Story:
    """One user's conversation, a turn at a time."""

    def __init__(self, chat, model):
        self.chat, self.model = chat, model

    async def say(self, text, *replies, expect):
        self.model.script(*replies)
        output = await self.chat.say(text)
        assert statuses(output) == expect, output
        return output

    async def look_up(self):
        content = base64.b64encode(RECEIPT.encode()).decode()
        file = {"type": "file", "base64": content, "mime_type": "text/plain", "filename": "r.txt"}
        lookup = {"tasks": [task("till", "visit", number=7)], "then": "plan"}
        said = [{"type": "text", "text": "Was I here?"}, file]
        await self.say(said, lookup, "You were.", expect=["ok"])

    async def be_asked(self):
        plan = {"tasks": [{"expert": "payroll", "instruction": "Pay the salary"}]}
        await self.say("Pay me", plan, expect=["needs_input"])

    async def answer(self):
        await self.be_asked()
        await self.say(ACCOUNT, expect=["ok"])

    async def add(self, **more):
        plan = {"tasks": [task("till", "add", dollars=5)], **more}
        await self.say("Add $5", plan, expect=["needs_approval"])

    async def refund(self):
        await self.say("Refund $9", {"tasks": [task("office", "refund", dollars=9)]}, expect=["ok"])

    async def end_a_job(self, elsewhere, meanwhile=None):
        output = await self.say("Make the report", {"tasks": [office.REPORT]}, expect=["pending"])
        if meanwhile:
            await meanwhile()
        await elsewhere.send(task("office", "note", text="finish=yes"))
        await office.ended(elsewhere, output["results"][0]["ticket"])


async def leave_conversations(sign_in, model):
    """Returns each user's thread. `sign_in(user)` gives a new `Conversation`."""
    threads = {}

    def story(user):
        chat = sign_in(user)
        threads[user] = chat.thread
        return Story(chat, model)

    for use in FIRST_USES:
        whole = story(f"whole-{use}")
        await whole.look_up()
        await whole.answer()
        await whole.end_a_job(sign_in(f"whole-{use}"), meanwhile=whole.add)
    for use in FIRST_USES[1:]:
        await story(f"asked-{use}").be_asked()
        regenerating = story(f"regenerating-{use}")
        await regenerating.answer()
        await regenerating.refund()

    carried = story("carried")
    await carried.add(then="plan")
    await carried.say("Is that safe?", "It is.", expect=["needs_approval"])

    late = story("late")  # the answer is sent again while an approval waits
    await late.answer()
    await late.add()
    messages = (await late.chat.client.threads.get_state(late.chat.thread))["values"]["messages"]
    await late.chat.client.runs.wait(
        late.chat.thread, "orchestrator", input={"messages": [messages[2]]}
    )

    typed = story("typed")
    await typed.look_up()
    await typed.be_asked()
    await typed.chat.send(task("till", "visit"))

    told = story("told")
    await told.look_up()
    await told.end_a_job(sign_in("told"))
    await told.chat.news()

    rewritten = story("rewritten")
    await rewritten.be_asked()
    turn = {"turn": {"answered": True}}
    await rewritten.chat.client.threads.update_state(rewritten.chat.thread, turn, as_node="answer")
    return threads
