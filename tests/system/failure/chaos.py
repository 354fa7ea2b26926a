"""`make chaos`: approved writes from many clients, while services are killed and frozen.

Half the writes add $1 at a till, where a repeat would show. Half move money on gift cards.
Afterwards, what each client was told is held against what the experts really have.
"""

import argparse
import asyncio
import json
import random
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from bulkheads import BulkheadsError
from tests.fleets import ROOT, eventually, pending, reply, running, statuses, task
from tests.system.failure.faults import make_faulty, set_fault
from tests.system.failure.tills import look, restart, till_workspace

EXPERTS = ("alpha", "orders")
DEADLINE, PRICE, GIFT, DROPPED = 8, 89, 100_000, 0.15


@dataclass
class Write:
    number: int
    user: str
    told: str | None = None
    approvals: int = 0
    landed: int = 0

    @property
    def tag(self):
        """An order's id, or a note at the till."""
        return f"#W{9_000_000 + self.number}"

    @property
    def kind(self):
        return ("add", "cancel_order", "add", "change_payment")[self.number % 4]

    @property
    def task(self):
        if self.kind == "add":
            return task("alpha", "add", note=self.tag)
        if self.kind == "cancel_order":
            return task("orders", self.kind, order_id=self.tag, reason="no longer needed")
        return task("orders", self.kind, order_id=self.tag, payment_method_id=gift(self.user))


@dataclass
class Report:
    writes: list[Write]
    faults: Counter = field(default_factory=Counter)
    settled: dict = field(default_factory=lambda: defaultdict(set))
    """What later turns said of a write: whether it was made."""
    broken: list[str] = field(default_factory=list)

    def hear(self, output):
        for line in "\n".join(each["content"] for each in output["messages"]).splitlines():
            for write in self.writes:
                if line.startswith("This earlier change") and write.tag in line:
                    self.settled[write.tag].add(line.startswith("This earlier change was made"))

    def judge(self, write):
        later = self.settled.get(write.tag, set())
        # A write that was kept for later stands or falls with what a later turn said of it.
        allowed = {"ok": {1}, "unknown": {0, 1}, "pending": later}.get(write.told, {0})
        # A client that heard nothing asks again, and is rightly told that its first try is void.
        true = {write.landed, False} if write.approvals > 1 else {write.landed}
        if write.landed not in allowed or later - true:
            self.broken.append(f"{write}; later turns said {later}")


def gift(user):
    return f"gift_card_{user}"


def shop_for(writes):
    """Each user has a gift card, and each write of theirs a pending order."""
    shop = json.loads((ROOT / "services/orders/src/orders/sample.json").read_text())
    customer, order = shop["users"][0], shop["orders"][0]
    shop["users"], shop["orders"] = [], []
    for user in sorted({write.user for write in writes}):
        methods = [
            {"id": gift(user), "source": "gift_card", "balance": GIFT},
            {"id": f"paypal_{user}", "source": "paypal"},
        ]
        shop["users"].append(customer | {"user_id": user, "payment_methods": methods})
    for write in writes:
        method = gift(write.user) if write.kind == "cancel_order" else f"paypal_{write.user}"
        paid = [{"transaction_type": "payment", "amount": PRICE, "payment_method_id": method}]
        own = {"order_id": write.tag, "user_id": write.user, "payment_history": paid}
        shop["orders"].append(order | own)
    return shop


async def insist(fleet, report, write, approving, rng):
    """Ask and approve until an outcome is heard, as a client would: by resuming or by its key."""
    chat = fleet.chat(write.user)
    while write.told is None:
        with suppress(BulkheadsError, TimeoutError):
            async with asyncio.timeout(90):
                if write.approvals and rng.random() < 0.5:
                    output = await chat.decide("approve")
                else:
                    output = await chat.send(write.task, idempotency_key=write.tag)
                if pending(output):
                    approving.set()
                    write.approvals += 1
                    output = await chat.decide("approve")
            report.hear(output)
            if write.approvals and output["results"] and not pending(output):
                (write.told,) = statuses(output)
                break
        await asyncio.sleep(1)
    await chat.aclose()


async def strike(fleet, how, service, approving, rng):
    await approving.wait()
    await asyncio.sleep(rng.uniform(0, 3))
    if how == "kill":
        await restart(fleet, service)
        return
    process = fleet.processes()[service].handle()
    process.suspend()
    await asyncio.sleep(rng.uniform(0.2, 1.5) * DEADLINE)
    process.resume()


async def audit(fleet, report, user):
    """With the faults over: settle what is in doubt, then count what landed."""
    own = [write for write in report.writes if write.user == user]
    chat = fleet.chat(user)

    async def calm(*tasks):
        output = await chat.send(*tasks)
        report.hear(output)
        if set(statuses(output)) == {"ok"} and "cannot tell" not in reply(output):
            return [result["data"] for result in output["results"]]
        return None

    (customer,) = await eventually(lambda: calm(task("orders", "get_customer")))
    notes, balance = Counter((await look(fleet, user))["notes"]), GIFT
    for first in range(0, len(own), 10):
        batch = own[first : first + 10]
        reads = [task("orders", "get_order", order_id=write.tag) for write in batch]
        orders = await eventually(lambda reads=reads: calm(*reads))
        for write, order in zip(batch, orders, strict=True):
            moves = len(order["payment_history"]) - 1
            write.landed = {"add": notes[write.tag], "cancel_order": moves}.get(
                write.kind, moves / 2
            )
            balance += {"add": 0, "cancel_order": PRICE}.get(write.kind, -PRICE) * write.landed
            report.judge(write)
    if (found := customer["payment_methods"][gift(user)]["balance"]) != balance:
        report.broken.append(f"The gift card of {user} holds {found}, not {balance}.")


async def chaos(folder, *, writes, clients, faults, seed, say=lambda _: None):
    rng = random.Random(seed)
    # Clients share users, so that writes contend for one gift card.
    report = Report(
        [Write(n, str(1_000_000 + n // 4 % (clients // 2 or 1))) for n in range(writes)]
    )
    limits = f"deadline_seconds = {DEADLINE}\nbreaker_reset_seconds = 1"
    workspace = till_workspace(folder / "fleet", "alpha", shop=["orders"], limits=limits)
    with (workspace / "deploy/experts/orders.toml").open("a") as manifest:
        manifest.write(f"[limits]\n{limits}")
    for name in EXPERTS:
        make_faulty(workspace, name)
    (folder / "shop.json").write_text(json.dumps(shop_for(report.writes)))
    deck = []
    while len(deck) < faults:
        deck += rng.sample(list(product(("kill", "freeze"), ("orchestrator", *EXPERTS))), 6)

    with running(workspace) as fleet:
        fleet.cli("import", "orders", folder / "shop.json")
        for name in EXPERTS:
            set_fault(fleet, name, "lossy", paths=["/tasks", "/settle"], rate=DROPPED)

        async def client(queue, approving):
            while queue:
                await insist(fleet, report, queue.pop(), approving, rng)

        for number, fault in enumerate(deck[:faults]):
            queue, approving = report.writes[number::faults], asyncio.Event()
            await asyncio.gather(
                strike(fleet, *fault, approving, rng),
                *(client(queue, approving) for _ in range(clients)),
            )
            report.faults[" ".join(fault)] += 1
            say(f"{number + 1}/{faults} {' '.join(fault)}: {dict(told(report))}")

        for name in EXPERTS:
            set_fault(fleet, name)
        await asyncio.sleep(DEADLINE)  # a stray copy of a write has had its chance
        await asyncio.gather(*(audit(fleet, report, u) for u in {w.user for w in report.writes}))
    return report


def told(report):
    return Counter(write.told for write in report.writes if write.told)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writes", type=int, default=300)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--faults", type=int, default=18)
    parser.add_argument("--seed", type=int, default=random.randrange(10_000))
    options = parser.parse_args()
    if not (0 < options.faults <= options.writes and options.clients > 0):
        parser.error("give at least one client and one fault, and a write for each fault")
    print(f"seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        work = chaos(Path(folder), **vars(options), say=lambda line: print(line, flush=True))
        report = asyncio.run(work)
    for status, count in told(report).most_common():
        landed = sum(write.landed for write in report.writes if write.told == status)
        print(f"told {status}: {count}, of which {landed:g} landed")
    print(f"settled on a later turn: {len(report.settled)}")
    print("\n".join(report.broken) or "None twice, none lost, and every gift card balances.")
    sys.exit(bool(report.broken))


if __name__ == "__main__":
    main()
