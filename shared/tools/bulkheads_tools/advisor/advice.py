"""The verdict and the bill, as one JSON value."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from bulkheads.errors import BulkheadsError
from bulkheads_tools.advisor.bill import DESIGNS, ONE_AGENT, Case, bill, break_even, shares
from bulkheads_tools.advisor.verdict import CURES, decide


def advice(
    answers: Mapping[str, bool | None],
    symptoms: Collection[str],
    case: Case,
    widths: Mapping[int, float],
    groups: Sequence[dict[str, Any]] = (),
) -> dict[str, Any]:
    """With no `symptoms`, every cure is named unless the verdict is to split."""
    mix = shares(widths)
    if max(mix) > case.experts:
        raise BulkheadsError(
            f"A request of width {max(mix)} needs more than {case.experts} experts."
        )
    if case.experts > case.tools.count:
        raise BulkheadsError(f"{case.experts} experts cannot share {case.tools.count} tools.")
    if unknown := [each for each in symptoms if each not in CURES]:
        raise BulkheadsError(f"There is no symptom {unknown[0]!r}. There are: {', '.join(CURES)}.")

    verdict, reason = decide(answers, mix, has_boundary=len(groups) != 1)
    shown = sorted({*mix, *range(1, min(case.experts, 3) + 1)})
    splits = [each for each in DESIGNS if each != ONE_AGENT]
    uncached = replace(case, cached_price=1)
    return {
        "verdict": verdict,
        "reason": reason,
        "answers": dict(answers),
        "cures": {each: CURES[each] for each in symptoms or ([] if verdict == "split" else CURES)},
        "groups": list(groups),
        "case": asdict(case),
        "mix": mix,
        "bill": {
            design: asdict(bill(design, case, mix))
            | {"by_width": {width: asdict(bill(design, case, {width: 1})) for width in shown}}
            for design in DESIGNS
        },
        "break_even": {each: break_even(each, uncached, mix) for each in splits},
        "break_even_billed": {each: break_even(each, case, mix) for each in splits},
    }
