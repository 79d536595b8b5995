import shutil

# Random text does not compress, so each call adds about 800 bytes.
NOISY = """
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>
char noise[1 << 22];
void take(char* a, char* b, char* c, char* d, char* e, char* f, char* g, char* h) {}
int main(void) {
  uint64_t state = 1;
  for (int i = 0; i < sizeof noise - 1; i++)
    noise[i] = (state = state * 6364136223846793005 + 1) >> 56 | 1;
  for (unsigned i = 0; i % 1024 != 0 || access("trace.data/events-000005.dat", F_OK) != 0; i++) {
    char* p = noise + i % 5000 * 800;
    take(p, p + 100, p + 200, p + 300, p + 400, p + 500, p + 600, p + 700);
  }
}
"""


def test_a_trace_that_passes_a_gigabyte_is_reported_once(box):
    strings = ",".join(f"arg{number}/s" for number in range(1, 9))
    trace = box.record(f"-P take --no-libcall -A take@{strings}", box.compile(NOISY))
    shutil.rmtree(trace.directory)
    (warning,) = (line for line in trace.run.ok().stderr.splitlines() if "WARN" in line)
    assert "has reached 1." in warning and "an hour" in warning and "-t 1ms" in warning
