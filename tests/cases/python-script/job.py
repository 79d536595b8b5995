#!/usr/bin/env python3
"""Runs the scenario named by the first argument."""

import os
import sys
import threading


def leaf(x):
    return x + 1


def worker(n):
    for i in range(n):
        leaf(i)


def numbers(n):
    for i in range(n):
        yield leaf(i)


def fails(x):
    raise KeyError(x)


def plain():
    worker(3)


def generators():
    for x in numbers(3):
        try:
            fails(x)
        except KeyError:
            worker(0)


def threads():
    pool = [threading.Thread(target=worker, args=(5,)) for _ in range(3)]
    for thread in pool:
        thread.start()
    for thread in pool:
        thread.join()


def identity():
    worker(3)
    import __main__

    print(__name__, sys.argv, os.path.basename(__file__), hasattr(__main__, "leaf"))
    print(os.path.realpath(sys.path[0]) == os.getcwd())


def hard_exit():
    worker(3)
    os._exit(0)


def killed():
    worker(3)
    os.kill(os.getpid(), 9)


def failure():
    worker(3)
    sys.exit(3)


print("running", sys.argv[1], flush=True)
globals()[sys.argv[1]]()
