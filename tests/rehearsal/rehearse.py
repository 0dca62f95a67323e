"""Follows the manual from five bare hosts through a lost host and an upgrade to a restore. It needs root."""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import manual
from cluster import Cluster, Tally, on_each, wait_for
from hosts import STATE_SHARE, WORK, isolate

WORKERS = {"numbers": 3, "names": 2}
IN_PYTHON_CLIENT = f"PATH={Path(sys.executable).parent}:$PATH; cd python-client\n"


class Rehearsal(Cluster):
    def __init__(self, arguments):
        super().__init__()
        self.arguments = arguments
        # Workers write their tallies here.
        self.laptop.home.chmod(0o1777)
        self.tally = Tally(self.laptop.home)

    def take_release(self, build, version):
        """Puts a build's package on the operator's machine, and installs it there."""
        package = self.laptop.home / "gale.deb"
        if build.suffix == ".deb":
            shutil.copy(build, package)
        else:
            subprocess.run([manual.ROOT / "scripts/dist-deb.sh", build, package, version], check=True)
        self.laptop.run("dpkg --install gale.deb")

    def set_up(self, hosts):
        self.laptop.run(manual.HAND_OUT)
        on_each(hosts, manual.INSTALL)
        on_each(self.etcd, manual.START_ETCD)

    def workers(self, hosts):
        return {name: self.running_workers(name, count, hosts) for name, count in WORKERS.items()}

    def install(self):
        for host in (*self.hosts, self.laptop):
            host.boot()
        self.take_release(self.arguments.earlier, "1")
        self.laptop.run(manual.MAKE_CREDENTIALS)
        self.set_up(self.hosts)
        on_each(self.nimbuses, manual.START_NIMBUS)
        on_each(self.supervisors, manual.START_SUPERVISOR)
        self.laptop.run(manual.SET_UP_COMMANDS)
        self.wait_for_supervisors(self.supervisors)

    def submit(self):
        self.laptop.run(f"install -D {self.arguments.programs}/numbers target/release/my-topology")
        self.laptop.run(manual.SUBMIT_RUST)
        self.laptop.run(manual.SUBMIT_YAML)
        logs = "".join(log.read_text() for log in WORK.glob("disks/*/var/log/gale/*/words-*/*/worker.log"))
        counts = Counter((self.laptop.home / "words/resources/text.txt").read_text().split())
        assert all(f"[{word}, {count}]" in logs for word, count in counts.items()), logs

        self.laptop.run("cp -r /usr/share/gale/examples/python-client .")
        listed = self.laptop.run(IN_PYTHON_CLIENT + manual.GENERATE_CLIENT + manual.SUBMIT_PYTHON)
        assert "Submitted names-" in listed and "numbers TOPOLOGY_STATUS_ACTIVE 3 workers" in listed, listed
        self.workers(self.supervisors)
        self.tally.wait_for_progress()

    def lose_a_host(self):
        lost, *others = self.supervisors
        before = self.workers(self.supervisors)["numbers"]
        assert [host for host, _, _ in before] == [host.name for host in self.supervisors]
        lost.cut_power()
        after = self.workers(others)
        assert set(before[1:]) < set(after["numbers"]), (before, after)
        self.tally.wait_for_progress()

        lost.boot()
        lost.run("systemctl start etcd gale-supervisor gale-drpc")
        self.wait_for_supervisors(self.supervisors)
        assert self.workers(others) == after

    def upgrade(self):
        before, undisturbed_from = self.workers(self.supervisors), self.tally.wait_for_progress()
        self.take_release(self.arguments.later, "2")
        leader = self.leader()
        for host in (*sorted(self.nimbuses, key=lambda host: host is leader), *self.supervisors):
            self.laptop.run(f"scp gale.deb root@{host.name}:")
            host.run(manual.UPGRADE)
            host.run(manual.AWAIT_NIMBUS if host in self.nimbuses else manual.AWAIT_SUPERVISOR)
            # A daemon of the earlier build would show its file as deleted.
            daemons = host.run("for pid in $(grep -h . /run/units/gale-*); do readlink /proc/$pid/exe; done")
            assert daemons.splitlines() == ["/usr/bin/gale"] * 2, daemons
            self.tally.wait_for_progress()
        on_each(self.supervisors, "gale health drpc --config /etc/gale/storm.yaml")
        assert self.leader() is not leader
        assert self.workers(self.supervisors) == before

        (self.laptop.home / "stop").touch()
        wait_for("the numbers to end", lambda: [entry["name"] for entry in self.ask("list")] == ["names"])
        return self.tally.audit(undisturbed_from)

    def back_up(self):
        # It adds 1 to each of 100 keys, and waits.
        self.laptop.run(f"gale submit {self.arguments.programs}/kept-sums -- 100 1 2")
        host, listing = self.nimbuses[0], "gale state list --json --config /etc/gale/storm.yaml"
        wait_for("a checkpoint", lambda: [entry["keys"] for entry in json.loads(host.run(listing))] == [100])
        host.run(f"NAME=sums\n{manual.BACK_UP}{manual.SAVE_STATE}cp -r /var/backups/gale {WORK}/backup")
        assert not host.run("find /var/lib/gale-state -mindepth 1 -user root"), (
            "workers could not replace these"
        )

    def restore(self):
        """All of etcd, both nimbuses, a supervisor and the state store are gone. Two hosts and their workers run on."""
        rebuilt, *survivors = self.supervisors
        for host in self.etcd:
            host.cut_power()
            host.format()
            host.boot()
        self.set_up(self.etcd)
        on_each(survivors, manual.STOP_GALE)
        for scope in STATE_SHARE.iterdir():
            shutil.rmtree(scope)
        on_each(
            self.etcd, f"mkdir -p /var/backups; cp -r {WORK}/backup /var/backups/gale\n{manual.STOP_ETCD}"
        )
        on_each(self.etcd, manual.RESTORE_ETCD)
        on_each(self.nimbuses, manual.RESTORE_PACKAGES)
        self.nimbuses[0].run(f"NAME=sums\n{manual.RESTORE_STATE}")

        # The survivors wait, so that the packages can only come from the backup.
        on_each(self.nimbuses, manual.START_NIMBUS)
        rebuilt.run(manual.START_SUPERVISOR)
        self.running_workers("names", 2, [rebuilt])
        self.running_workers("sums", 1, [rebuilt])
        on_each(survivors, manual.START_SUPERVISOR)
        self.wait_for_supervisors(self.supervisors)

        # The next 100 numbers add 1000 each. From no state, the first 100 would too.
        self.laptop.run(f"gale submit --replace {self.arguments.programs}/kept-sums -- 200 1000 2 --end")
        assert self.laptop.run(IN_PYTHON_CLIENT + manual.KILL_PYTHON) == "ENDING_KILLED\n"
        wait_for("the sums to end", lambda: self.laptop.run("gale list --json").strip() == "[]")
        assert self.laptop.run("cat sums-*").split() == ["1001"] * 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, meaning in {
        "earlier": "the package to install first, or a `gale` executable to pack",
        "later": "the same to upgrade to",
        "programs": "the folder of the test topologies `numbers` and `kept-sums`",
    }.items():
        parser.add_argument(name, type=lambda text: Path(text).absolute(), help=meaning)
    arguments = parser.parse_args()
    isolate()
    it = Rehearsal(arguments)
    for step in (it.install, it.submit, it.lose_a_host, it.upgrade, it.back_up, it.restore):
        started = time.monotonic()
        try:
            result = step()
        except Exception:
            print(*(log for host in it.hosts for log in host.logs()), sep="\n", flush=True)
            raise
        print(
            f"rehearsal: {step.__name__} ... {result or 'ok'} ({time.monotonic() - started:.0f} s)",
            flush=True,
        )


main()
