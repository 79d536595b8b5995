"""Generates programs whose functions are hot and short, but for a few planted slow calls."""

import random
from dataclasses import dataclass

LAYERS, WIDTH = 5, 4
WAYS = ["kSpin", "kSleep", "kNaps", "kLock", "kTouch", "kThrow"]

PRELUDE = r"""
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>

#define HOT extern "C" __attribute__((noinline, visibility("default")))
#define INLINE static inline __attribute__((always_inline))
enum Way { kSpin, kSleep, kNaps, kLock, kTouch, kThrow };

// Four bits of `route` choose the callee in each layer. 15 ends it, and makes that call slow.
struct Order { unsigned route; Way way; };
extern std::mutex table;
extern std::atomic<bool> is_wanted;
extern volatile unsigned sink;

INLINE long nanos(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

INLINE void be_slow(Way way) {
  const long end = nanos(CLOCK_THREAD_CPUTIME_ID) + SLOW_MICROS * 1000L;
  if (way == kSleep) usleep(SLOW_MICROS);
  for (int nap = 0; way == kNaps && nap < 16; nap++) usleep(SLOW_MICROS / 16);
  if (way == kLock) is_wanted = true, table.lock(), table.unlock();
  while ((way == kSpin || way == kThrow || way == kTouch) && nanos(CLOCK_THREAD_CPUTIME_ID) < end) {
    if (way != kTouch) {
      for (int i = 0; i < 20000; i++) sink = sink + 1;
      continue;
    }
    char* fresh = (char*)mmap(nullptr, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int at = 0; at < 1 << 20; at += 4096) ((volatile char*)fresh)[at] = 1;
    munmap(fresh, 1 << 20);
  }
  if (way == kThrow) throw 1;
}
"""

MAIN = r"""
std::mutex table;
std::atomic<bool> is_wanted;
volatile unsigned sink;

struct Holder {
  std::atomic<bool> holds{false};
  std::thread thread{[this] {
    const std::lock_guard lock(table);
    is_wanted = false;
    holds = true;
    while (!is_wanted) usleep(100);
    usleep(20 * SLOW_MICROS);
  }};
  Holder() { while (!holds) usleep(100); }
  ~Holder() { thread.join(); }
};
"""


@dataclass
class Program:
    main: str
    library: str  # Has the last layer.
    slow_paths: list[str]  # As in "planted_0 f0_1 f1_3".
    callees: dict[str, set[str]]


def name(layer, index):
    return f"f{layer}_{index}"


def function(layer, index, chance):
    """Its source. It reaches its callee by a call or a jump, directly or through a pointer."""
    callees = [name(layer + 1, other) for other in range(WIDTH)] if layer + 1 < LAYERS else []
    rest = "{order.route >> 4, order.way}"
    style = chance.choice(["call", "call", "jump", "pointer", "pointer jump"])
    if "pointer" in style and layer + 2 == LAYERS:
        style = "jump"  # A call through a pointer is no library call.
    result = "" if "jump" in style else f" * 3 + {index}"
    lines = [
        f"HOT unsigned {name(layer, index)}(Order order) {{",
        "  const unsigned choice = order.route & 15;",
        "  if (choice == 15) { be_slow(order.way); return 1; }",
    ]
    if "pointer" in style and callees:
        lines.append(f"  static unsigned (*volatile next[])(Order) = {{{', '.join(callees)}}};")
        lines.append(f"  return next[choice % {WIDTH}]({rest}){result};")
    else:
        for other, callee in enumerate(callees):
            lines.append(f"  if (choice == {other}) return {callee}({rest}){result};")
        lines.append(f"  return choice + {layer * WIDTH + index};")
    return "\n".join([*lines, "}"]), callees


def generate(seed, hot_calls):
    chance = random.Random(seed)
    names = [name(layer, index) for layer in range(LAYERS) for index in range(WIDTH)]
    head = PRELUDE + "".join(f"HOT unsigned {each}(Order);\n" for each in names)
    program = Program(head + MAIN, head, [], {})
    for layer in range(LAYERS):
        for index in range(WIDTH):
            source, callees = function(layer, index, chance)
            program.callees[name(layer, index)] = set(callees)
            if layer + 1 == LAYERS:
                program.library += source + "\n"
            else:
                program.main += source + "\n"

    starts = []
    for number, way in enumerate(WAYS * 2):
        choices = [chance.randrange(WIDTH) for _ in range(chance.randint(1, LAYERS))]
        route = sum(choice << 4 * at for at, choice in enumerate([*choices[1:], 15]))
        planted = f"planted_{number}"
        path = [name(layer, choice) for layer, choice in enumerate(choices)]
        program.slow_paths.append(" ".join([planted, *path]))
        holder = "Holder holder;" if way == "kLock" else ""
        program.main += f"""HOT void {planted}() {{
          {holder}
          try {{ printf("%u\\n", {path[0]}({{{route}, {way}}})); }}
          catch (int) {{ puts("caught"); }}
        }}\n"""
        starts.append(f"{planted}();" if number % 3 else f"std::thread({planted}).join();")

    roots = " + ".join(f"{root}({{seed >> 8 & 0x33333, kSpin}})" for root in names[:WIDTH])
    program.main += f"""int main() {{
      unsigned sum = 0, seed = {seed};
      for (int i = 0; i < {hot_calls}; i++) seed = seed * 1664525 + 1013904223, sum += {roots};
      printf("%u\\n", sum);
      {" ".join(starts)}
    }}\n"""
    return program
