"""Times commands, web requests and YAML jobs as a user calls them: main.py GALE

It needs Gale's default ports, so `make interfaces` gives it a network of its own.
"""

import sys
import tempfile
from pathlib import Path

import commands
import jobs
from cluster import running


def show(headings: list[str], times: dict[str, list[float]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for name, row in times.items():
        print(f"| {name} | {' | '.join(f'{secs:.3f}' for secs in row)} |", flush=True)


def main(program: str) -> None:
    with tempfile.TemporaryDirectory() as folder, running(Path(program).resolve(), Path(folder)) as cluster:
        sizes = [f"{stages * each + 1} executors" for stages, each, _ in commands.SIZES]
        show(["Seconds", *sizes], commands.measure(cluster))
        ways = [f"{size:,} events, {way}" for size in jobs.SIZES for way in ("local", "two workers")]
        show(["Seconds", *ways], jobs.measure(cluster))


if __name__ == "__main__":
    main(*sys.argv[1:])
