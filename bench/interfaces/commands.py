"""The commands and web requests that look at or change a running topology."""

import json
import statistics
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from cluster import LONGEST_SECS, Cluster, component, seconds, stream

# Stages, the executors of each, and workers.
SIZES = ((1, 2, 1), (50, 8, 4))
REPEATS = 5
NAME = "chain"
READING = f"""version
config check
localconfvalue nimbus.seeds
completions bash
submit --dry-run {NAME}.yaml
package -o {NAME}.gale {NAME}.yaml
list
list --json
hosts
get-errors {NAME}
top {NAME}
tap -n 1 {NAME} words
logs {NAME}
set_log_level {NAME} -l ROOT=INFO
state list
state save --replace {NAME} saved""".splitlines()
PAGES = f"""/
/api/v1/cluster/summary
/api/v1/topology/summary
/api/v1/topology/{NAME}
/api/v1/topology/{NAME}/component/stage-0
/api/v1/topology/{NAME}/visualization
/api/v1/topology/{NAME}/state
/metrics""".splitlines()
CHANGING = f"""deactivate {NAME}
activate {NAME}
rebalance {NAME} -e stage-0=3
submit --replace {NAME}.yaml
rollback {NAME}
kill {NAME}""".splitlines()


def write_chain(cluster: Cluster, stages: int, executors: int, workers: int) -> None:
    ids = ["words", *(f"stage-{stage}" for stage in range(stages))]
    topology = {
        "config": {"topology.workers": workers, "gale.checkpoints": True},
        "spouts": [component("words", "test-word-spout")],
        "bolts": [component(id, "word-count-bolt", executors) for id in ids[1:]],
        "streams": [stream(source, target, "word") for source, target in pairwise(ids)],
    }
    cluster.write(NAME, topology)


def get(path: str) -> bytes:
    with urllib.request.urlopen(f"http://127.0.0.1:8080{path}", timeout=LONGEST_SECS) as answer:
        return bytes(answer.read())


def steps(cluster: Cluster) -> Iterator[tuple[str, int, Callable[[], object]]]:
    def command(line: str, repeats: int) -> tuple[str, int, Callable[[], object]]:
        return f"gale {line}", repeats, partial(cluster.gale, *line.split())

    yield command(f"submit {NAME}.yaml", 1)
    # Thirty words take three seconds, so there are figures and a checkpoint by then.
    cluster.gale("tap", "-n", "30", NAME, "words")
    if not json.loads(get("/api/v1/topology/summary"))["topologies"]:
        raise RuntimeError("the topology is not running")
    yield from (command(line, REPEATS) for line in READING)
    yield from ((f"GET {path}", REPEATS, partial(get, path)) for path in PAGES)
    yield from (command(line, 1) for line in CHANGING)
    yield command(f"state restore --replace --yes {NAME} saved", 1)
    yield command(f"state discard --yes {NAME}", 1)


def measure(cluster: Cluster) -> dict[str, list[float]]:
    """By command: the median for each size."""
    times: dict[str, list[float]] = {}
    for size in SIZES:
        write_chain(cluster, *size)
        for name, repeats, work in steps(cluster):
            times.setdefault(name, []).append(statistics.median(seconds(work) for _ in range(repeats)))
    return times
