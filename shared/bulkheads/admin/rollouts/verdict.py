"""Whether a candidate is worse than the stable revision, good enough, or not yet known.

The verdict is asked again and again, so chance gets many tries. A rollback therefore needs
strong evidence of a difference beyond the manifest's tolerance, and doubt means waiting.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from bulkheads.admin.rollouts import significance
from bulkheads.admin.rollouts.significance import FEWEST_MEASURED, NET_LOSS, PROOF, Pairs
from bulkheads.admin.rollouts.tally import JUDGED, SIDES, Sheet, Sides, Tally, total
from bulkheads.manifest import RolloutPlan

RATES = {
    "errors": "error rate",
    "slow": "share of very slow calls",
    "refusals": "share of refusals",
    "questions": "share of questions",
    "empty": "share of empty answers",
    "rejected": "share of rejected proposals",
    "abandoned": "share of abandoned calls",
}
_CLEARED = 4.0
"""The evidence by which the judge clears a candidate. A bad one gets it about once in fifty."""
_LOOKS_WORSE = "It looks worse, but that may be chance."


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["wait", "pass", "worse"]
    reason: str
    looks_worse: Annotated[bool, Field(exclude=True)] = False
    """True for a wait in which the candidate is behind, though that may be chance."""


def decide(plan: RolloutPlan, sheet: Sheet) -> Verdict:
    """The verdict that does not rest on any one user, whose requests may go wrong on any code."""
    verdict = compare(plan, sheet.balanced())
    if verdict.outcome == "worse" and all(
        compare(plan, sheet.balanced(without=user)).outcome == "worse" for user in [*sheet.users]
    ):
        return verdict
    if verdict.outcome == "worse" or verdict.looks_worse:
        verdict = _without_an_outlier(plan, sheet) or _in_doubt(verdict)
    users = min(map(sheet.user_count, SIDES))
    if verdict.outcome == "pass" and users < plan.min_users:
        return Verdict("wait", f"Too few users: {users} of the {plan.min_users} that it needs.")
    return verdict


def _without_an_outlier(plan: RolloutPlan, sheet: Sheet) -> Verdict | None:
    """A pass, if all that is wrong lies with one user, whose calls alone would prove it."""
    if sheet.user_count("candidate") <= max(2, plan.min_users):
        return None
    for user, own in [*sheet.users.items()]:
        if sum(each["calls"] for each in own["candidate"].values()) < 3:
            continue
        alone = {"stable": sheet.whole["stable"], "candidate": own["candidate"]}
        if compare(plan, alone | {JUDGED: own[JUDGED]}).outcome == "worse":
            rest = compare(plan, sheet.balanced(without=user))
            if rest.outcome == "pass":
                return Verdict("pass", f"{rest.reason} One user fares far worse, and is left out.")
    return None


def _in_doubt(verdict: Verdict) -> Verdict:
    if verdict.outcome != "worse":
        return verdict
    return Verdict("wait", f"It looks worse, but perhaps for one user. {verdict.reason}")


def compare(plan: RolloutPlan, sides: Sides) -> Verdict:
    """Compare all calls, then each operation's, so that a rare one cannot hide in the rest."""
    stable, candidate, judged = sides["stable"], sides["candidate"], total(sides[JUDGED].values())
    old, new = total(stable.values()), total(candidate.values())
    pairs = {name: (stable[name], candidate[name]) for name in candidate if name in stable}
    excesses = [*_excesses(plan, old, new, pairs.values()), *_losses(judged)]
    for proof, words in excesses:
        if proof > PROOF:
            return Verdict("worse", words)
    for name, pair in pairs.items():
        for proof, words in _excesses(plan, *pair, [pair]):
            if proof > PROOF:
                return Verdict("worse", f"In {name}: {words}")

    if round(min(old["calls"], new["calls"])) < plan.min_samples:
        return Verdict(
            "wait",
            f"Too few samples: the candidate has {new['calls']:.0f} and stable {old['calls']:.0f}, "
            f"of the {plan.min_samples} that each needs.",
        )
    if excesses:
        reason = " ".join([_LOOKS_WORSE, *(words for _, words in excesses)])
        return Verdict("wait", reason, looks_worse=True)
    if round(significance.matched("ms", pairs.values())) < min(plan.min_samples, FEWEST_MEASURED):
        return Verdict("wait", "Too few samples: too few requests were timed on both revisions.")
    if judged["unlike"] > 1e-6 and not _is_cleared(plan, judged):
        return Verdict("wait", f"Too few samples for the judge. {_judged_in_words(judged)}")
    slowdown, _ = significance.ratio_above(plan.max_slowdown, "ms", pairs.values())
    figures = [_rate_in_words("errors", old, new), _ratio_in_words("latency", slowdown)]
    return Verdict("pass", " ".join(figures))


def _excesses(
    plan: RolloutPlan, old: Tally, new: Tally, pairs: Pairs
) -> Iterator[tuple[float, str]]:
    """Each figure that is beyond its tolerance: how strong the evidence is, and its words."""
    for what in [each for each in RATES if each in new]:
        base = _base(what)
        extra = plan.max_extra_errors if what in ("errors", "slow") else plan.max_extra_outcomes
        allowed, rate = _rate(what, old) + extra, _rate(what, new)
        if rate > allowed + 1e-9:
            proof = significance.rate_above(allowed, old[base], rate, new[base])
            yield proof, _rate_in_words(what, old, new)
    figures = [("ms", plan.max_slowdown, "latency")]
    if has_money := min(old["money"], new["money"]) >= 1:
        figures.append(("money", plan.max_cost, "cost per task"))
    if not has_money or max(old["unpriced"], new["unpriced"]) > 1e-6:
        figures.append(("tokens", plan.max_cost, "count of tokens per task"))
    for quantity, allowed, name in figures:
        ratio, proof = significance.ratio_above(allowed, quantity, pairs)
        if ratio > allowed:
            yield proof, _ratio_in_words(name, ratio)


def _base(what: str) -> str:
    return "ms" if what == "slow" else "calls"


def _rate(what: str, tally: Tally) -> float:
    count = tally[_base(what)]
    return min(_counted(what, tally) / count, 1) if count > 1e-6 else 0


def _counted(what: str, tally: Tally) -> float:
    return max(tally[what] - tally[f"excused {what}"], 0)


def _losses(judged: Tally) -> Iterator[tuple[float, str]]:
    lost, won = judged["lost"], judged["won"]
    if lost - won > _judged_pairs(judged) * NET_LOSS / 2 + 1e-6:
        yield significance.loses(lost, won), _judged_in_words(judged)


def _is_cleared(plan: RolloutPlan, judged: Tally) -> bool:
    """Whoever lowers `min_samples` has asked for a quicker verdict, and gets a less sure one."""
    needed = _CLEARED * min(1, plan.min_samples / RolloutPlan.model_fields["min_samples"].default)
    pairs = _judged_pairs(judged)
    return pairs >= 1 and significance.holds_its_own(judged["lost"], judged["won"], pairs) > needed


def _judged_pairs(judged: Tally) -> float:
    """Answers that are alike are ties, but count only as far as the judge has seen the others."""
    return judged["calls"] * judged["read"] / judged["unlike"] if judged["unlike"] > 1e-6 else 0


def _rate_in_words(what: str, old: Tally, new: Tally) -> str:
    ours, theirs = (
        f"{_rate(what, each):.1%} ({_counted(what, each):.0f} of {each[_base(what)]:.0f})"
        for each in (new, old)
    )
    return f"The candidate's {RATES[what]} is {ours}, against {theirs}."


def _ratio_in_words(name: str, ratio: float) -> str:
    return f"The candidate's {name} is {ratio:.1f} times the stable revision's."


def _judged_in_words(judged: Tally) -> str:
    return (
        f"Of {judged['unlike']:.0f} pairs of answers that differ, the judge has read "
        f"{judged['read']:.0f}: the candidate lost {judged['lost']:.0f}, won {judged['won']:.0f}."
    )
