"""The `bulkheads` command. It only parses and prints."""

import atexit
import gc
import sys

import typer

from bulkheads.errors import BulkheadsError
from bulkheads.version import VERSION
from bulkheads_tools.cli import (
    advise,
    approvals,
    cards,
    console,
    demo,
    deploying,
    doctor,
    evaluate,
    importing,
    ledger,
    logs,
    memory,
    pending,
    rollout,
    running,
    scaffold,
    talking,
    unknown_writes,
    verify,
)
from bulkheads_tools.cli.terminal import errors

app = typer.Typer(
    help="Experts that cannot read, break or impersonate each other.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(running.up)
app.command()(running.down)
app.command()(running.status)
app.command()(running.dev)
app.command()(logs.logs)
app.command()(talking.token)
app.command()(talking.ask)
app.command()(talking.call)
app.command()(talking.save)
app.command()(console.console)
app.command("import")(importing.import_)
app.command()(ledger.turns)
app.command()(ledger.trace)
app.command()(ledger.cost)
app.command()(advise.advise)
app.command("eval")(evaluate.evaluate)
app.command()(deploying.deploy_files)
app.command()(deploying.keys)
app.command()(verify.verify)
app.command()(cards.check_card)
app.command()(scaffold.init)
app.command()(scaffold.update)
app.command()(scaffold.new_expert)
app.command()(scaffold.remove_expert)
app.command()(doctor.doctor)
app.add_typer(pending.app, name="pending")
app.add_typer(approvals.app, name="approvals")
app.add_typer(memory.app, name="memory")
app.add_typer(rollout.app, name="rollout")
app.add_typer(unknown_writes.app, name="unknown-writes")


@app.command()
def version() -> None:
    """Print the version of Bulkheads."""
    print(VERSION)


def main() -> None:
    gc.set_threshold(50_000)  # for the imports that a command makes later
    atexit.register(gc.freeze)  # or a fifth of a short command goes on taking its imports apart
    try:
        app(prog_name="bulkheads")
    except BulkheadsError as error:
        errors.print(str(error), style="red")
        sys.exit(1)
