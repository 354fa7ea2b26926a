"""The plot in docs/performance.md. The same figures give the same file."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.turns import OURS, Bill, Cell

_PEER, _OURS = ("#c9ccd1", "#969ba3", "#5c626b"), ("#9ecae1", "#4292c6", "#08519c")


def plot(bills: dict[str, dict[Cell, Bill]], path: Path) -> None:
    figure = Figure(figsize=(10, 8), layout="constrained")
    figure.suptitle("Input tokens against one agent. Light to dark: widths 1, 2 and 3")
    for row, tools in zip(figure.subplots(2, 2, sharex=True, sharey=True), (6, 60), strict=True):
        for axes, history in zip(row, (0, 24), strict=True):
            for n in range(3):
                cell = Cell(tools, history, n + 1)
                bars = axes.barh(
                    [-place - 0.29 * (n - 1) for place in range(len(bills))],
                    [own[cell].tokens / bills["one agent"][cell].tokens for own in bills.values()],
                    height=0.29,
                    color=[(_OURS if name in OURS else _PEER)[n] for name in bills],
                )
                axes.bar_label(bars, fmt="%.2f", fontsize=7, padding=2)
            axes.set_yticks(range(0, -len(bills), -1), [name.replace("`", "") for name in bills])
            axes.set_title(f"{tools} tools, {history or 'no'} messages of history", fontsize=10)
            axes.axvline(1, color="black", linewidth=0.6, linestyle=":", zorder=0)
            axes.spines[["top", "right"]].set_visible(False)
            axes.margins(x=0.08, y=0.02)
    with rc_context({"svg.hashsalt": "bulkheads", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
