"""YAML jobs from file to file, on new random events. Each result is counted, beside plain loops."""

import random
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from cluster import Cluster, component, seconds, stream

SIZES = (20_000, 2_000_000)
USERS = 50_000
START_MS = 1_800_000_000_000
WINDOW_MS = 60_000
GAP_MS = 10_000


@dataclass
class Job:
    name: str
    bolts: list[dict[str, Any]]
    streams: list[dict[str, Any]]
    results: int
    sink: dict[str, str]


def write_events(cluster: Cluster, count: int) -> list[int]:
    """There is one a millisecond. It returns each one's user."""
    users = [int(USERS * random.random() ** 2) for _ in range(count)]
    with (cluster.folder / "events").open("w") as file:
        for id, user in enumerate(users):
            cents, page = random.randrange(10_000), random.getrandbits(64)
            file.write(f'{{"id":{id},"user":"user-{user}","time":{START_MS + id},"cents":{cents},')
            file.write(f'"page":"/items/{page:x}"}}\n')
    return users


def count_sessions(users: list[int]) -> int:
    last: dict[int, int] = {}
    sessions = 0
    for time, user in enumerate(users):
        sessions += user not in last or time - last[user] >= GAP_MS
        last[user] = time
    return sessions


def jobs(users: list[int]) -> Iterator[Job]:
    count, as_json = len(users), {"format": "json_lines"}
    parse = component("parse", "json-parse", fields=["id", "user", "time", "cents", "page"])
    parsed = [stream("lines", "parse")]
    windows = Counter(time for time, _ in {(time // WINDOW_MS, user) for time, user in enumerate(users)})

    def windowed(name: str, kind: str, results: int, **options: str) -> Job:
        window = component("window", kind, 2, time="time", **options)
        streams = [*parsed, stream("parse", "window", "user"), stream("window", "out")]
        return Job(name, [parse, window], streams, results, as_json)

    def joined(name: str, **options: str) -> Job:
        other = component("other", "json-parse", fields=["id", "time", "page"])
        sides = {"left": "parse", "right": "other", "time": "time", "select": "id, user, other:page"}
        join = component("join", "join", 2, **sides, **options)
        into = [stream("lines", "other"), stream("parse", "join", "id"), stream("other", "join", "id")]
        return Job(name, [parse, other, join], [*parsed, *into, stream("join", "out")], count, as_json)

    yield Job("copy lines", [], [stream("lines", "out")], count, {})
    to_sink = [*parsed, stream("parse", "out")]
    yield Job("JSON to CSV", [parse], to_sink, count, {"format": "csv", "header": "false"})
    yield Job("JSON by minute", [parse], to_sink, count, as_json | {"partition": "{time:%H/%M}"})
    rewritten = [*parsed, stream("parse", "write"), stream("write", "out")]
    yield Job("parse and write JSON", [parse, component("write", "json-write")], rewritten, count, {})
    yield windowed("tumbling mean", "window-mean", windows.total(), length="1m", field="cents")
    yield windowed("sessions", "window-count", count_sessions(users), gap="10s")
    top = windowed("top ten", "window-count", sum(min(10, keys) for keys in windows.values()), length="1m")
    top.bolts.append(component("top", "window-top", n=10, item=["user"]))
    top.streams[-1:] = [stream("window", "top", kind="GLOBAL"), stream("top", "out")]
    yield top
    yield joined("window join", length="1m")
    yield joined("interval join", before="10s", after="10s")


def run(cluster: Cluster, job: Job, verb: list[str]) -> float:
    out = cluster.folder / "out"
    spout = component("lines", "file-spout", paths=[str(cluster.folder / "events")])
    sink = component("out", "file-bolt", 1, path=str(out), **job.sink)
    file = cluster.write("job", {"spouts": [spout], "bolts": [*job.bolts, sink], "streams": job.streams})
    took = seconds(partial(cluster.gale, *verb, file))
    results = sum(part.read_bytes().count(b"\n") for part in out.rglob("out-*"))
    if results != job.results:
        raise RuntimeError(f"{job.name} gave {results} results instead of {job.results}")
    shutil.rmtree(out)
    return took


def measure(cluster: Cluster) -> dict[str, list[float]]:
    """By job: each size locally, and on two workers."""
    times: dict[str, list[float]] = {}
    for size in SIZES:
        for job in jobs(write_events(cluster, size)):
            for verb in (["local", "--local-ttl", "0"], ["submit", "--wait", "-c", "topology.workers=2"]):
                times.setdefault(job.name, []).append(run(cluster, job, verb))
    return times
