"""Emits each line of the file that the setting `lines.file` names."""

from collections.abc import Iterator
from typing import Any

from multilang import Values, run_spout


def lines(settings: dict[str, Any]) -> Iterator[Values]:
    with open(settings["lines.file"], encoding="utf-8-sig", errors="backslashreplace") as file:
        for line in file:
            yield [line.rstrip("\n")]


run_spout(lines)
