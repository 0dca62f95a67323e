"""A `gale dev` in a folder of its own, and the timing of commands against it."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LONGEST_SECS = 300


@dataclass
class Cluster:
    program: Path
    folder: Path

    def command(self, *arguments: str) -> list[str]:
        return [str(self.program), "--config", str(self.folder / "storm.yaml"), *arguments]

    def gale(self, *arguments: str) -> str:
        command = self.command(*arguments)
        ended = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=LONGEST_SECS, check=False
        )
        if ended.returncode != 0:
            raise RuntimeError(f"gale {' '.join(arguments)} failed: {ended.stderr}")
        return ended.stdout

    def write(self, name: str, topology: dict[str, Any]) -> str:
        """JSON is YAML too."""
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps({"name": name, **topology}))
        return str(path)


@contextmanager
def running(program: Path, folder: Path) -> Iterator[Cluster]:
    settings = {"storm.local.dir": str(folder / "local"), "storm.log.dir": str(folder / "logs")}
    (folder / "storm.yaml").write_text(json.dumps(settings | {"gale.state.store": str(folder / "state")}))
    cluster = Cluster(program, folder)
    with (
        (folder / "dev.log").open("w") as log,
        subprocess.Popen(cluster.command("dev"), stderr=log) as daemon,
    ):
        try:
            cluster.gale("list")
            yield cluster
        finally:
            daemon.terminate()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def component(id: str, kind: str, parallelism: int = 1, **options: object) -> dict[str, Any]:
    return {"id": id, "className": kind, "parallelism": parallelism, "options": options}


def stream(source: str, target: str, *key: str, kind: str = "SHUFFLE") -> dict[str, Any]:
    grouping = {"type": "FIELDS", "args": list(key)} if key else {"type": kind}
    return {"from": source, "to": target, "grouping": grouping}
