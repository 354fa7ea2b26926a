"""What users and operators can read of a dump's data. A release and today's code both answer."""

OUTPUT = ("messages", "results", "active_expert", "planner", "trace", "cost")


async def read_reports(sign_in, recorded):
    """`sign_in(user, role)` gives a `Conversation`."""
    reports = {}
    for user, role, path in recorded["routes"]:
        reports[f"{path} for {user}"] = await sign_in(user, role).request("GET", path)
    for name, (user, thread) in recorded["threads"].items():
        threads = sign_in(user, "customer").client.threads
        state = await threads.get_state(thread)
        history = await threads.get_history(thread, limit=100)
        (listed,) = (
            each for each in await threads.search(limit=100) if each["thread_id"] == thread
        )
        reports[f"thread {name}"] = {
            "status": listed["status"],
            "output": {key: state["values"][key] for key in OUTPUT if key in state["values"]},
            "interrupts": [each for task in state["tasks"] for each in task["interrupts"]],
            "history": [each["values"].get("messages", []) for each in history],
        }
    return reports
