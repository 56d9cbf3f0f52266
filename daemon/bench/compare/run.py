"""Runs Shardfeed and every installed peer on each task, then prints the tables and draws the chart."""

import argparse
import importlib
import json
import multiprocessing
import os
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .data import LAYOUT, Data
from .measure import Result, measure
from .report import chart, tables
from .tasks import TASKS, Task

MODULES = ["ours", "ceilings", "with_opencv", "with_torch", "with_tf", "with_dali", "with_ffcv"]


def _run(module: str, tasks: list[Task], data: Data, seconds: float) -> tuple[list[Result], int]:
    """Returns the results of one module's contenders, and how many failed."""
    multiprocessing.set_start_method("fork", force=True)  # Workers share the decoded arrays, as they do by default.
    try:
        contenders = importlib.import_module(f".{module}", __package__).contenders
    except ImportError as error:
        print(f"leaving out {module}: {error}", file=sys.stderr)
        return [], 0
    results, failures = [], 0
    for task in tasks:
        for name, contender in contenders(task):
            try:
                result = Result(task.name, name, *measure(task, contender, data.folder(task.data), seconds))
            except Exception:
                print(f"{task.name}: {name} failed\n{traceback.format_exc()}", file=sys.stderr)
                failures += 1
            else:
                print(f"{task.name}: {name}: {result.rate:,.0f}/s, {result.cpu * 1e6:,.1f} µs", file=sys.stderr)
                results.append(result)
    return results, failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help=LAYOUT)
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="for 20 GB of copies, and the results")
    parser.add_argument("--tasks", nargs="+", choices=[task.name for task in TASKS], help="default: all")
    parser.add_argument("--loaders", nargs="+", choices=MODULES, default=MODULES, help="default: all")
    parser.add_argument("--seconds", type=float, default=3, help="the least time for which warm epochs are measured")
    options = parser.parse_args()

    os.environ.update(TQDM_DISABLE="1", TF_CPP_MIN_LOG_LEVEL="2")
    data = Data(options.data.resolve(), options.work.resolve())
    tasks = [task for task in TASKS if task.name in (options.tasks or [task.name])]
    results, failures = list[Result](), 0
    # Each loader gets a new process, so that none inherits another's threads or memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as processes:
        for name in {task.data for task in tasks}:
            processes.submit(data.folder, name).result()
        for module in options.loaders:
            measured, failed = processes.submit(_run, module, tasks, data, options.seconds).result()
            results, failures = results + measured, failures + failed
    print(tables(results))
    (data.work / "results.json").write_text(json.dumps([result._asdict() for result in results], indent=1))
    chart(results, data.work / "chart.png")
    return 1 if failures else 0
