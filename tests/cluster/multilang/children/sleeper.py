"""A bolt that sleeps for as many seconds as each tuple says."""

import time

from pystorm import Bolt


class Sleeper(Bolt):
    def process(self, tup):
        time.sleep(float(tup.values[0]))


Sleeper().run()
