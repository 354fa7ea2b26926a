"""`doctor`."""

from dataclasses import asdict

import typer

from bulkheads.errors import BulkheadsError
from bulkheads_tools.cli.terminal import AsJson, local_fleet, out, print_json

_MARKS = {"ok": ("✓", "green"), "note": ("·", "yellow"), "fault": ("✗", "red")}


def doctor(as_json: AsJson = False) -> None:
    """Check settings, manifests, keys, reachability and the model, and say how to mend faults."""
    from bulkheads_tools.checks.doctor.examine import examine  # it brings in LangChain
    from bulkheads_tools.checks.doctor.finding import fault

    try:
        findings = list(examine(local_fleet()))
    except BulkheadsError as error:
        findings = [fault("settings", str(error), "Correct it, and run `bulkheads doctor` again.")]
    well = all(each.level != "fault" for each in findings)
    if as_json:
        print_json({"ok": well, "findings": [asdict(each) for each in findings]})
    else:
        for each in findings:
            mark, style = _MARKS[each.level]
            out.print(f"{mark} {each.check:<14}{each.message}", style=style, soft_wrap=True)
            if each.mend:
                out.print(f"{'':<16}{each.mend}", soft_wrap=True)
    raise typer.Exit(0 if well else 1)
