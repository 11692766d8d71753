"""Each feature through each interface, at each size."""

from collections.abc import Collection, Iterable

from features import FEATURES, Case, Draw
from page import Page, seconds
from timing import timed

SIZES = ("small", "large")
INTERFACES = ("library", "command", "notebook")


def print_matrix(
    page: Page, seed: int, names: Iterable[str], sizes: Iterable[str], interfaces: Collection[str]
) -> None:
    page.text("## Each feature")
    page.text(
        "Each cell is one whole process: its seconds, and the peak memory of the largest process under it.\n"
        "A large input is ten times the usual one. Profiles are drawn from the seed, and run at T12's rate."
    )
    page.table(["Feature", "Input"], [interface.capitalize() for interface in interfaces])
    for name in names:
        for size in sizes:
            feature, cells = FEATURES[name], ["**failed** to make it", *[""] * len(interfaces)]
            with page.going_on():
                case = feature.case(Draw(seed, size == "large"))
                about = case.input + (f" (usual: {feature.usual})" if size == "large" else "")
                cells = [about, *(_cell(page, case, interface) for interface in interfaces)]
            page.row(f"{name}, {size}", *cells)


def _cell(page: Page, case: Case, interface: str) -> str:
    if not (words := getattr(case, interface)):
        return ""
    with page.going_on():
        timing = timed(words, case.expect)
        return f"{seconds(timing.seconds)} s, {timing.megabytes:,.0f} MB"
    return "**failed**"
