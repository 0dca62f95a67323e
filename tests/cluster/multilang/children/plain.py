"""A spout and a bolt on Storm's storm.py."""

import sys

import storm


class Count(storm.Spout):
    def initialize(self, conf, context):
        self.due = list(range(conf["count"]))

    def nextTuple(self):
        if self.due:
            n = self.due.pop()
            storm.emit([n], id=n)
        else:
            storm.sendMsgToParent({"command": "finish"})

    def fail(self, n):
        self.due.append(n)


class Double(storm.BasicBolt):
    def process(self, tup):
        assert len(storm.emit([2 * tup.values[0]])) == 1


globals()[sys.argv[1]]().run()
