"""Samples name the line that a Python call has reached, on each version's own line table."""

import json
import textwrap

from pythons import ALL_VERSIONS, on


def hottest_lines(trace):
    """For each function, the file and the line with the most time."""
    hottest = {}
    for row in json.loads(trace.view("report", "--lines --format=json").stdout):
        hottest.setdefault(row["function"], ((row["file"] or "").split("/")[-1], row["line"]))
    return hottest


def marked_lines(source):
    """From comments such as `# hot: NAME`."""
    lines = enumerate(textwrap.dedent(source).splitlines(), start=1)
    return {text.split("# hot: ")[1]: ("run.py", n) for n, text in lines if "# hot: " in text}


def expect_marked_lines(python, source, options=""):
    expected = marked_lines(source)
    found = hottest_lines(python.trace(source, f"-t 1ms {options}"))
    assert {name: found.get(name) for name in expected} == expected


@on(*ALL_VERSIONS)
def test_the_hot_line_of_each_kind_of_function_is_found(python):
    # Long lines and long gaps need the longer forms of the table's entries.
    filler = "total = " + " + ".join(["count"] * 200) + "\n" * 300
    source = f"""
        import threading
        def short(count):
            total = 0
            for i in range(count): total += i * i % 7  # hot: short
            return total
        def far(count):
            {filler}
            {filler}
            for i in range(count): total += i * i % 7  # hot: far
            return total
        def resumed(count):
            total = 0
            while True:
                for i in range(count): total += i * i % 7  # hot: resumed
                yield total
        def threaded(count):
            total = 0
            for i in range(count): total += i * i % 7  # hot: threaded
            return total
        def work():
            numbers = resumed(2000)
            for _ in range(1500): short(2000), far(2000), next(numbers)
        work()
        thread = threading.Thread(target=threaded, args=[3_000_000])
        thread.start(); thread.join()
    """
    expect_marked_lines(python, source)


@on(*ALL_VERSIONS)
def test_time_in_hidden_code_goes_to_the_line_that_calls_it(python):
    source = """
        import copy
        def caller(data):
            size = 1
            data = copy.deepcopy(data)  # hot: caller
            return size
        data = [[i] for i in range(50)]
        for _ in range(3000): caller(data)
    """
    expect_marked_lines(python, source, "--no-libcall")


@on("3.8", "system", "3.12", "3.14t")
def test_ticks_meet_frames_that_come_and_go_without_harm(python):
    """Deep recursion maps and unmaps the memory of frames, and the end frees those of daemons."""
    source = """
        import threading, zlib
        def down(n): return n and 1 + down(n - 1)
        def numbers(): yield 1
        def forever():
            while True: zlib.compress(bytes(1_000_000))
        threading.Thread(target=forever, daemon=True).start()
        print(sum(down(500) + sum(numbers()) for _ in range(3000)))
    """
    assert hottest_lines(python.trace(source, "-t 1ms"))["down"] == ("run.py", 3)
