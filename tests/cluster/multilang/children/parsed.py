"""A streamparse bolt."""

from streamparse import Bolt


class Double(Bolt):
    outputs = ("n",)

    def process(self, tup):
        self.emit([2 * tup.values.n])
