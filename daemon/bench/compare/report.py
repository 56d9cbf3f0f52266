"""The tables and the chart."""

import re
from pathlib import Path

from .measure import Result
from .tasks import CEILING, OURS, TARGETS, TASKS, Target


def _sides(target: Target, results: list[Result]) -> tuple[Result, Result] | None:
    rows = [r for r in results if r.task == target.task]
    ours = [r for r in rows if r.contender == target.ours]
    others = [r for r in rows if re.match(target.against, r.contender)]
    return (ours[0], max(others, key=lambda r: r.rate)) if ours and others else None


def _ranked(task: str, results: list[Result]) -> list[Result]:
    return sorted((r for r in results if r.task == task), key=lambda r: -r.rate)


def tables(results: list[Result]) -> str:
    lines = ["| Task | Loader | Samples/s | CPU µs a sample |", "|---|---|--:|--:|"]
    for task in TASKS:
        lines += [
            f"| {r.task} | {r.contender} | {r.rate:,.0f} | {r.cpu * 1e6:,.1f} |" for r in _ranked(task.name, results)
        ]
    lines += ["", "| Workload | Shardfeed/s | CPU µs | Fastest other | Its rate | CPU µs | Ratio | Aim |"]
    lines += ["|---|--:|--:|---|--:|--:|--:|--:|"]
    for target in TARGETS:
        if sides := _sides(target, results):
            ours, other = sides
            ratio = ours.rate / other.rate
            aim = f"{target.ratio:g}" + ("" if ratio >= target.ratio else ", missed")
            lines.append(
                f"| {target.title} | {ours.rate:,.0f} | {ours.cpu * 1e6:,.1f} | {other.contender} | {other.rate:,.0f} "
                f"| {other.cpu * 1e6:,.1f} | **{ratio:.2f}** | {aim} |"
            )
    return "\n".join(lines)


def chart(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    titles = {"crop": "Warm epoch", "crop-first": "First epoch", "simclr": "Warm epoch, SimCLR's two views"}
    panels = {
        title: rows
        for task, title in titles.items()
        if (rows := [r for r in _ranked(task, results) if not r.contender.startswith((f"{OURS},", CEILING))])
    }
    if not panels:
        return
    heights = [len(rows) + 1 for rows in panels.values()]
    figure = Figure(figsize=(8.5, 0.27 * sum(heights) + 0.6), layout="constrained")
    figure.suptitle("Photographs, random resized crop to 224: samples a second")
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (title, rows) in zip(grid[:, 0], panels.items(), strict=True):
        colors = ["#2563eb" if r.contender == OURS else "#b6bcc6" for r in rows]
        axes.bar_label(axes.barh([r.contender for r in rows], [r.rate for r in rows], color=colors), fmt=" {:,.0f}")
        axes.set(xticks=[], xmargin=0.12, frame_on=False)
        axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
        axes.tick_params(length=0)
        axes.invert_yaxis()
    figure.savefig(path, dpi=110)
