"""pystorm components, each run as `components.py CLASS [SERIALIZER]`."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pystorm


class Double(pystorm.Bolt):
    def process(self, tup):
        self.emit([2 * tup.values.n])


class Echo(pystorm.Bolt):
    def process(self, tup):
        self.emit(tup.values)


class Number(pystorm.Bolt):
    def process(self, tup):
        self.emit([int(tup.values.line)])


class NumberOrExit(Number):
    def process(self, tup):
        if not tup.values.line.isdigit():
            os._exit(1)
        super().process(tup)


class NumberOrHang(Number):
    def process(self, tup):
        if tup.values.line == "bad7":
            time.sleep(3600)
        super().process(tup)


class NumbersInBatches(pystorm.BatchingBolt):
    def process_batch(self, key, tups):
        for number in [int(tup.values.line) for tup in tups]:
            self.emit([number])


class NumbersInBatchesOrExit(NumbersInBatches):
    def process_batch(self, key, tups):
        if not all(tup.values.line.isdigit() for tup in tups):
            os._exit(1)
        super().process_batch(key, tups)


class LowerShop(pystorm.Bolt):
    def process(self, tup):
        self.emit([tup.values.shop.lower(), tup.values.amount, tup.values.time])


class SlowNumber(pystorm.Bolt):
    def process(self, tup):
        time.sleep(7)
        self.emit([int(tup.values.line)])


class Halves(pystorm.Bolt):
    def process(self, tup):
        self.emit([0, 1], stream="unread")
        sys.__stdout__.write(
            '{"command": "emit", "tuple": ["a\\ud83d \\ud83d\\ude00"], "need_task_ids": false}\nend\n'
        )
        sys.__stdout__.flush()


class Sum:
    def process_batch(self, key, tups):
        self.emit([sum(tup.values.n for tup in tups)])


class Batching(Sum, pystorm.BatchingBolt):
    ticks_between_batches = 2


class Tickless(Sum, pystorm.TicklessBatchingBolt):
    secs_between_batches = 0.2


class Hoarder(pystorm.BatchingBolt):
    ticks_between_batches = 2

    def process_batch(self, key, tups):
        for tup in tups:
            self.emit(tup.values)


class Ticks(pystorm.Bolt):
    def process_tick(self, tup):
        self.emit([[tup.component, tup.stream, tup.task, *tup.values]])


class Introspect(pystorm.Bolt):
    def process(self, tup):
        chosen = self.emit([{"tuple": [tup.component, tup.stream, tup.task]}], need_task_ids=True)
        conf = {key: self.storm_conf[key] for key in ["topology.name", "greeting"]}
        environment = [os.environ[name] for name in ["OF_TOPOLOGY", "OF_SHELL"]]
        report = {"context": self.context, "conf": conf, "environment": environment}
        self.emit([report], stream="aimed", direct_task=chosen[0])


class Slow(Double):
    def process(self, tup):
        time.sleep(0.05)
        super().process(tup)


class Farewell(pystorm.Bolt):
    def initialize(self, conf, context):
        signal.signal(signal.SIGTERM, self.leave)

    def leave(self, *_):
        self.emit(["farewell"], anchors=[])
        os._exit(0)

    def process(self, tup):
        pass

    def _exit(self, status):
        signal.pause()


class Faulty(Double):
    """Commits the fault that the setting `fault` names, once, on tuple 10."""

    def process(self, tup):
        pids = Path(self.storm_conf["pids"])
        if tup.values.n == 10 and not pids.exists():
            grandchild = subprocess.Popen(["sleep", "300"])
            pids.write_text(f"{os.getpid()} {grandchild.pid}")
            print("last words", file=sys.stderr, flush=True)
            getattr(self, self.storm_conf["fault"])()
        super().process(tup)

    def exception(self):
        raise ValueError("out of cheese")

    def killed(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def hang(self):
        time.sleep(300)

    def flood(self):
        while True:
            sys.stderr.write("last words " * 700 + "\n")

    def junk(self):
        os.write(1, b"hello there\n")
        self.hang()

    def malformed(self):
        os.write(1, b'{"command": "emit", "tuple": [1],}\nend\n')

    def oversized(self):
        os.write(1, b'{"command": "emit", "tuple": ["')
        for _ in range(200):
            os.write(1, b"x" * (1 << 20))


class Careless(Double):
    """Acks tuple 3 twice, fails tuple 4 once, and forgets tuple 5 once."""

    auto_ack = False

    def initialize(self, conf, context):
        self.seen = set()

    def process(self, tup):
        n = tup.values.n
        is_first = n not in self.seen
        self.seen.add(n)
        if n == 4 and is_first:
            self.fail(tup)
        elif n != 5 or not is_first:
            super().process(tup)
            for _ in range(2 if n == 3 else 1):
                self.ack(tup)


class Clumsy(Double):
    """Emits a value too many the first time that it sees a multiple of ten, anchored unless `loose` is set."""

    def initialize(self, conf, context):
        self.seen = set()

    def process(self, tup):
        n = tup.values.n
        if n % 10 or n in self.seen:
            super().process(tup)
        else:
            self.seen.add(n)
            self.emit([n, n], anchors=[] if "loose" in self.storm_conf else [tup], need_task_ids=True)


class Count(pystorm.ReliableSpout):
    """Emits the numbers below the setting `count`, with ids too long for 64 bits where JSON allows."""

    def initialize(self, conf, context):
        self.numbers = iter(range(conf["count"]))
        self.id_base = 0 if "topology.multilang.serializer" in conf else 10**30

    def next_tuple(self):
        n = next(self.numbers, None)
        if n is None:
            self.send_message({"command": "finish"})
        else:
            self.emit([n], tup_id=self.id_base + n)


class Chatty(Count):
    def next_tuple(self):
        super().next_tuple()
        if len(self.unacked_tuples) == 1:
            self.raise_exception(KeyError("mislaid"))
            self.log("carrying on", level="warn")
            self.report_metric("seen", 2)
            self.report_metric("depth", {"gauge": 7})


class Gated(pystorm.Spout):
    """Emits the most trees that it has had open, without end."""

    open = most = 0

    def next_tuple(self):
        self.open += 1
        self.most = max(self.most, self.open)
        self.emit([self.most], tup_id="id")

    def ack(self, tup_id):
        self.open -= 1


class Endless(pystorm.Spout):
    """Emits untracked numbers, and notes in the file `notes` how many it had when its status changed."""

    n = 0

    def next_tuple(self):
        self.emit([self.n])
        self.n += 1

    def note(self, event):
        with open(self.storm_conf["notes"], "a") as notes:
            print(event, self.n, file=notes)

    def activate(self):
        self.note("activate")

    def deactivate(self):
        self.note("deactivate")


class Brief(pystorm.Spout):
    def next_tuple(self):
        self.emit([1], tup_id=1)
        self.send_message({"command": "finish"})
        sys.exit(0)


class Stuck(Count):
    def next_tuple(self):
        pids = Path(self.storm_conf["pids"])
        if not pids.exists():
            pids.write_text(str(os.getpid()))
            time.sleep(300)
        super().next_tuple()


class Record(pystorm.Bolt):
    """Appends each number to a file named after its pid in the folder `out`, where it notes its Python too."""

    def initialize(self, conf, context):
        self.out = Path(conf["out"])
        self.ballast = b"x" * conf.get("ballast", 0)
        subprocess.Popen(["sleep", "300"])
        (self.out / f"{os.getpid()}.python").write_text(f"{sys.prefix} {os.environ.get('FLAVOUR')}")

    def process(self, tup):
        with open(self.out / f"{os.getpid()}.numbers", "a") as numbers:
            print(tup.values.n, file=numbers)
        while tup.values.n == 10 and (self.out / "stall").exists():
            (self.out / f"{os.getpid()}.stalled").touch()
            time.sleep(0.05)


if __name__ == "__main__":
    globals()[sys.argv[1]](serializer=(*sys.argv, "json")[2]).run()
