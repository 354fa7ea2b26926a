"""The cases of `rollout start --eval`: one expert's own, or those that `eval` takes."""

from itertools import takewhile
from pathlib import Path
from typing import Any

from bulkheads.admin.trial.cases import MOST_CASES, Case
from bulkheads.errors import BulkheadsError
from bulkheads_tools.checks.evaluation.cases import (
    ConversationCase,
    RequestCase,
    blaming,
    json_lines,
    wrong,
)


def read_for_candidate(path: Path, expert: str) -> list[Case]:
    cases = []
    for number, given in json_lines(path):
        if "scenario" in given:
            raise wrong(path, number, "No model plays a scenario here. Give its `turns`.")
        with blaming(path, number):
            if (fields := _for_expert(given, expert)) is not None:
                cases.append(Case.model_validate({"id": str(number)} | fields))
    if not 0 < len(cases) <= MOST_CASES:
        raise BulkheadsError(f"{path} has {len(cases)} cases for {expert}. Give 1 to {MOST_CASES}.")
    return cases


def _for_expert(given: dict[str, Any], expert: str) -> dict[str, Any] | None:
    """None for a case that is another expert's."""
    if "request" in given:
        request = RequestCase.model_validate(given)
        return {"instruction": request.request} if expert in request.experts else None
    if "turns" not in given:
        return given if str(given.pop("expert", expert)).strip().lower() == expert else None
    talk = ConversationCase.model_validate({"id": "any", "user": "any", "role": "any"} | given)
    # What follows a decision rests on a write, and no write lands.
    said = [move.say for move in takewhile(lambda move: move.say, talk.turns)]
    own = [each.model_dump(exclude={"expert"}) for each in talk.writes if each.expert == expert]
    if not said or (talk.writes and not own):
        return None
    same = {key: given[key] for key in given.keys() & {"id", "user", "role", "tell", "never"}}
    return same | {"instruction": said[0], "then": said[1:], "writes": own or None}
