#include <mixtrace.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MIXTRACE_REGION("all");
  const int steps = atoi(argv[1]), slow = atoi(argv[2]);
  for (int i = 0; i < steps; i++) {
    MIXTRACE_STEP("pass", i);
    MIXTRACE_COUNTER("done", i);
    MIXTRACE_REGION("solve");
    if (i == slow) usleep(200000);
  }
}
