"""Prints the table of docs/performance.md, and exits 1 if a target is missed.

Usage: broker.py [--chart FILE] [SCENARIO]...
"""

import argparse
import contextlib
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import chart
from rig import rig
from scenarios import SCENARIOS

ENGINES = {"cpu": "cpu", "ane": "stand-in"}


def median_of(timings):
    if timings[0] is None:
        return None
    return {key: statistics.median(t[key] for t in timings) for key in ("p50_us", "p99_us")}


def measure(scenario, device, rounds, each_alone):
    """Returns each of the scenario's figures as the median of its rounds."""
    found = defaultdict(list)
    with contextlib.ExitStack() as stack:
        for number in range(rounds):
            if each_alone or number == 0:
                stack.close()
                bench = stack.enter_context(rig(device))
            for figure in scenario(bench):
                found[figure.name].append(figure)
    return [
        figures[0]._replace(
            value=statistics.median(figure.value for figure in figures),
            measured=median_of([figure.measured for figure in figures]),
            baseline=median_of([figure.baseline for figure in figures]),
        )
        for figures in found.values()
    ]


def is_met(figure):
    return (figure.least is None or figure.value >= figure.least) and (
        figure.most is None or figure.value <= figure.most
    )


def row(figure, device):
    def times(timing):
        return f"{timing['p50_us']:.1f} / {timing['p99_us']:.1f}" if timing else ""

    bounds = [f"≥ {figure.least}"] * (figure.least is not None)
    bounds += [f"≤ {figure.most}"] * (figure.most is not None)
    value = f"{figure.value:.4f}" if 1 <= figure.value < 1.1 else f"{figure.value:.3g}"
    cells = [figure.name, ENGINES[device], value + ("" if is_met(figure) else " MISSED")]
    cells += [", ".join(bounds), times(figure.measured), times(figure.baseline)]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path)
    parser.add_argument("only", nargs="*")
    options = parser.parse_args()
    print("| Measure | Engine | Result | Target | p50 / p99, µs | Baseline's |")
    print("|---|---|---|---|---|---|")
    figures = []
    for scenario, device, *rounds in SCENARIOS:
        if not options.only or scenario.__name__ in options.only:
            for figure in measure(scenario, device, *rounds):
                figures.append(figure)
                print(row(figure, device), flush=True)
    if options.chart:
        options.chart.write_text(chart.round_trips(figures))
    return 0 if all(map(is_met, figures)) else 1


if __name__ == "__main__":
    sys.exit(main())
