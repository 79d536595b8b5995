"""Watching for built-ins leaves the interpreter at its speed, and still sees every slow one."""

from pythons import ALL_VERSIONS, on

SPECIALISING = ("system", "3.12", "3.13", "3.14", "3.14t")


def naps(trace):
    """The callers of the kept calls of time.sleep."""
    return [call.parent.name for call in trace.calls() if call.name == "time.sleep"]


@on(*ALL_VERSIONS)
def test_a_slow_built_in_is_kept_where_a_quick_one_has_been_hot(python):
    source = """
        import math, time
        def plain(x): pass
        def by_argument(f, x): f(x)
        def by_choice(f, x): (f or math.sqrt)(x)
        def by_condition(f, x): (f if f else math.sqrt)(x)
        def by_attribute(m, x): (m or math).sqrt(x)
        def by_star(f, *x): f(*x)
        def nested(f, x): plain(f(x)); plain(x for x in ())
        class Slow: sqrt = time.sleep
        def work():
            for quick, x in (len, ""), (abs, 1), (plain, 1), (float, 1):
                for _ in range(10_000): by_argument(quick, x); by_star(quick, x); nested(quick, x)
                by_argument(time.sleep, 0.03); by_star(time.sleep, 0.03); nested(time.sleep, 0.03)
            for _ in range(10_000): by_choice(None, 1); by_condition(None, 1); by_attribute(None, 1)
            by_choice(time.sleep, 0.03); by_condition(time.sleep, 0.03); by_attribute(Slow, 0.03)
        work()
    """
    expected = ["by_argument", "by_star", "nested"] * 4
    expected += ["by_choice", "by_condition", "by_attribute"]
    assert naps(python.trace(source, "-t 20ms")) == expected


@on(*SPECIALISING)
def test_every_kind_of_built_in_is_counted_exactly_in_hot_code(python):
    source = """
        def work(table, items):
            for i in range(10_000):
                abs(i); divmod(i, 2); sorted((), reverse=True); max(i, 1); len(items)
                items.append(i); items.pop(); items.sort(); table.keys(); table.get(i)
                "".split(sep=","); int.from_bytes(b"", "big"); list.reverse(*[items])
        def wide(): max(WIDE)
        work({}, [])
        for _ in range(10_000): wide()
    """.replace("WIDE", ", ".join(["1"] * 300))
    counts = python.trace(source).counts()
    names = "builtins.abs builtins.divmod builtins.sorted builtins.len list.append list.pop"
    names += " list.sort dict.keys dict.get str.split int.from_bytes list.reverse"
    assert {name: counts.get(name) for name in names.split()} == dict.fromkeys(
        names.split(), 10_000
    )
    assert counts["builtins.max"] == 20_000


@on(*SPECIALISING)
def test_code_that_calls_a_built_in_is_specialised_as_it_is_untraced(python):
    source = """
        import dis, time
        def work(items):
            total = 0
            for i in range(100_000): total = total + len(items) + isinstance(i, int)
            time.sleep(0.03)
        work([])
        forms = [i.opname for i in dis.get_instructions(work, adaptive=True)]
        print(*(any(f.endswith(end) for f in forms) for end in ("_INT", "_LEN", "_ISINSTANCE")))
    """
    trace = python.trace(source, "-t 20ms")
    assert trace.run.stdout == "True True True\n"
    assert naps(trace) == ["work"]


@on("system")
def test_watched_code_is_the_same_to_the_program(python):
    source = """
        import marshal
        TEXT = "def work(items):\\n  for _ in range(100): len(items), sorted(items)"
        cold, warm = {}, {"__name__": "__main__"}
        exec(TEXT, cold); exec(TEXT, warm)
        warm["work"]([])
        a, b = cold["work"].__code__, warm["work"].__code__
        copy = marshal.loads(marshal.dumps(b))
        print(a == b, hash(a) == hash(b), a.co_code == b.co_code, a == copy)
    """
    assert python.trace(source, "-t 20ms").run.stdout == "True True True True\n"
