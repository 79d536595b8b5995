def step(values):  # Line 4 has nearly all of the time.
    scale = len(values)
    total = 0
    for value in values: total += value * value % scale  # noqa: E701  # fmt: skip
    return total


values = list(range(1000))
print(sum(step(values) for _ in range(12000)))
