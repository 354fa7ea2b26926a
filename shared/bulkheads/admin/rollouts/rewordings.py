"""The words that a candidate has changed, shown once they have changed alike for several users.

Such words come from the code, and are nobody's data. Until then only their hashes are stored.
"""

from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import chain

from sqlalchemy import func, select

from bulkheads.admin.rollouts.figures import TOKEN, figures_in, is_figure
from bulkheads.admin.rollouts.record import Change, Diff, Rollout
from bulkheads.admin.rollouts.tables import Rewording
from bulkheads.contract import fingerprint
from bulkheads.contract.caps import cut
from bulkheads.storage.database import Database

SEVERAL_USERS = 3
_COMPARED_TOKENS = 1_000
_CONTEXT_TOKENS = 4
_CHANGE_CHARS = 400
_CHANGES_OF_A_PAIR = 20
_ROWS_OF_A_KIND = 400


def changes_between(old: str, new: str, *, of_figures: bool) -> list[Change]:
    """The changes of the words, or else of the figures. Any other figure is written as `#`."""
    kept = set(figures_in(old)) ^ set(figures_in(new)) if of_figures else set()
    was, now = list(_pieces(old, kept)), list(_pieces(new, kept))
    matcher = SequenceMatcher(a=[each.strip() for each in was], b=[each.strip() for each in now])
    found = [
        Change(
            before="".join(was[max(start - _CONTEXT_TOKENS, 0) : start]),
            old=cut("".join(was[start:end]), _CHANGE_CHARS),
            new=cut("".join(now[new_start:new_end]), _CHANGE_CHARS),
            after="".join(was[end : end + _CONTEXT_TOKENS]),
        )
        for how, start, end, new_start, new_end in matcher.get_opcodes()
        if how != "equal"
    ]
    wanted = (each for each in found if not of_figures or is_figure(each.old + each.new))
    return list(dict.fromkeys(wanted))[:_CHANGES_OF_A_PAIR]


def _pieces(text: str, kept: set[str]) -> Iterator[str]:
    """Each token, with a space before it if the text has one there."""
    for _, token in zip(range(_COMPARED_TOKENS), TOKEN.finditer(text), strict=False):
        space = " " if text[token.start() - 1 : token.start()].isspace() else ""
        yield space + ("#" if is_figure(token[0]) and token[0] not in kept else token[0])


class Rewordings:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def note(
        self, rollout: Rollout, kind: str, witness: list[str], changes: list[Change]
    ) -> None:
        """Count each change with its context and without, since the context may be the user's.

        A witness is a user and what they have read. It counts if both are new to the change.
        """
        forms = {
            (
                fingerprint(rollout.id, form.old, form.new),
                fingerprint(form.before, form.after),
            ): form
            for each in changes
            for form in (Change(old=each.old, new=each.new), each)
        }
        own = select(Rewording).filter_by(rollout_id=rollout.id, kind=kind)
        async with self._database.write(lock=f"rewordings {rollout.expert}") as db:
            count = await db.scalar(select(func.count()).select_from(own.subquery())) or 0
            alike = own.where(Rewording.change.in_([change for change, _ in forms]))
            rows = {(row.change, row.context): row for row in await db.scalars(alike)}
            for (change, context), form in forms.items():
                if row := rows.get((change, context)):
                    if not row.words and set(witness).isdisjoint(chain(*row.users)):
                        row.users = [*row.users, witness]
                        row.words = form.model_dump() if len(row.users) >= SEVERAL_USERS else None
                elif count < _ROWS_OF_A_KIND:
                    key = {"rollout_id": rollout.id, "change": change, "context": context}
                    db.add(Rewording(**key, kind=kind, users=[witness]))

    async def diffs(self, rollout: Rollout) -> dict[str, Diff]:
        own = select(Rewording).filter_by(rollout_id=rollout.id)
        forms: dict[tuple[str, str], list[Change]] = defaultdict(list)
        async with self._database.read() as db:
            for row in await db.scalars(own.order_by(Rewording.change, Rewording.context)):
                forms[row.kind, row.change] += [Change(**row.words)] if row.words else []
        diffs: dict[str, Diff] = defaultdict(Diff)
        for (kind, _), shown in forms.items():
            if shown:
                diffs[kind].changes.append(max(shown, key=lambda it: len(it.before + it.after)))
            else:
                diffs[kind].hidden += 1
        return dict(diffs)
