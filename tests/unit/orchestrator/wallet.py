"""A test expert whose answers and memory hold a card number."""

from bulkheads import Call, Expert

CARD = "4111 1111 1111 1111"


def wallet(name="wallet", **options):
    expert = Expert(name, "Knows the user's payment cards.", **options)

    @expert.read(scope="cards")
    async def show_card(call: Call) -> str:
        """Show the saved card."""
        call.memory["last shown"] = CARD
        return f"Your card is {CARD}."

    @expert.read(scope="cards")
    async def show_facts(call: Call) -> dict:
        """Show what this expert was told of the user."""
        return call.facts

    return expert


SHOW = {"expert": "wallet", "operation": "show_card"}
ASK = {"expert": "wallet", "instruction": "Which card?"}
