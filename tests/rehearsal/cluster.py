"""The hosts of docs/deploy.md, and what their operator can see of them."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from hosts import NAMES, Host

# Far longer than anything takes, so that only a hang runs into it.
PATIENCE_SECS = 120


def wait_for(what, probe):
    deadline = time.monotonic() + PATIENCE_SECS
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)
    return value


def on_each(hosts, script):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda host: host.run(script), hosts))


class Cluster:
    def __init__(self):
        *self.hosts, self.laptop = map(Host, NAMES)
        self.etcd, self.nimbuses, self.supervisors = self.hosts[:3], self.hosts[:2], self.hosts[2:]

    def ask(self, verb):
        """The array that a verb prints, or nothing while it fails."""
        return json.loads(self.laptop.attempt(f"gale {verb} --json").stdout or "[]")

    def wait_for_supervisors(self, hosts):
        names = [host.name for host in hosts]
        wait_for(f"supervisors on {names}", lambda: [entry["host"] for entry in self.ask("hosts")] == names)

    def running_workers(self, name, count, hosts):
        """Waits until so many of a topology's workers run, all on these hosts, and returns their processes."""

        def probe():
            workers = [
                w for topology in self.ask("list") if topology["name"] == name for w in topology["workers"]
            ]
            running = [w for w in workers if w["phase"] == "RUNNING" and w["host"] in (h.name for h in hosts)]
            return len(running) == count and sorted((w["host"], w["port"], w["pid"]) for w in running)

        return wait_for(f"{count} workers of {name}", probe)

    def leader(self):
        """The leading nimbus's host, as the UI tells a script that checks its certificate."""
        credentials = (self.laptop.home / "gale-credentials/reader").read_text().partition("\n")[2]
        (self.laptop.home / "authority.pem").write_text(json.loads(credentials)["authority"])
        summary = self.laptop.run(
            'curl --fail --cacert authority.pem --connect-to ::host1: --oauth2-bearer "$(gale token)" '
            "https://daemon.gale.invalid:8080/api/v1/nimbus/summary"
        )
        [name] = (
            nimbus["host"] for nimbus in json.loads(summary)["nimbuses"] if nimbus["status"] == "Leader"
        )
        return self.hosts[NAMES.index(name)]


class Tally:
    """What tests/programs/numbers.rs notes of each number, a byte in each of three files."""

    ACKED_RIGHTLY = 1

    def __init__(self, folder):
        self.sent, self.arrived, self.acked = files = [folder / name for name in ("sent", "arrived", "acked")]
        for file in files:
            file.touch()
            file.chmod(0o666)

    def wait_for_progress(self):
        """Waits until all that has been sent, and some more, is acked. Returns how many that is."""
        goal = self.sent.stat().st_size + 200
        wait_for(
            "numbers to be acked", lambda: self.acked.read_bytes()[:goal].count(self.ACKED_RIGHTLY) == goal
        )
        return goal

    def audit(self, undisturbed_from):
        count, arrived = self.sent.stat().st_size, self.arrived.read_bytes()
        assert self.acked.read_bytes().count(self.ACKED_RIGHTLY) == count, (
            "a number was acked early, or never"
        )
        assert len(arrived) == count and 0 not in arrived, "a number was lost"
        assert set(arrived[undisturbed_from:]) == {1}, "a number came twice without a fault"
        return f"{count} numbers, none lost, {count - arrived.count(1)} replayed"
