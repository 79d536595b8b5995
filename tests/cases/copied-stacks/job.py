"""Two models take turns."""

import time

from greenlet import greenlet

log = []


def exchange(name):
    time.sleep(0.002)
    log.append(name)


def ocean():
    for _ in range(3):
        exchange("ocean")
        air.switch()


def atmosphere():
    while True:
        exchange("air")
        sea.switch()


sea, air = greenlet(ocean), greenlet(atmosphere)
sea.switch()
print(*log)
