/* A loop of short steps, with a region in each. Usage: steps COUNT */
#include <stdlib.h>

#include "mixtrace.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const long count = atol(argv[1]);
  for (long i = 0; i < count; i++) {
    MIXTRACE_STEP("pass", i);
    MIXTRACE_REGION("work");
  }
}
