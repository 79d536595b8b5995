#include <mixtrace.h>

int main(int argc, char** argv) {
  for (int i = 0; i < 300000; i++) {
    if (argv[1][0] == 's') {
      MIXTRACE_STEP("pass", i);
    } else {
      MIXTRACE_REGION("pass");
    }
  }
}
