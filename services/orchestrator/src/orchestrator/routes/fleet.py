"""What the fleet offers."""

from fastapi import APIRouter

from bulkheads.contract import Card
from bulkheads.identity.routes import SignedIn
from orchestrator.service import experts

router = APIRouter()


@router.get("/cards")
async def cards(caller: SignedIn) -> list[Card]:
    """The experts and operations that this user may call."""
    return (await experts.cards(caller.role))[0]
