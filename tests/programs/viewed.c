// What a viewer must cope with. The argument chooses: plain, deep, crash or exec.
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long sink;

void script(void) __asm__("\"</script><b>\"");
void comment(void) __asm__("\"<!--<script>&amp;\"");

void spin(long rounds) {
  for (long round = 0; round < rounds; round++) sink = round;
}
void script(void) { spin(10000000); }
void comment(void) { spin(10000000); }

double weigh(int count, const char* label, double factor) {
  return count * factor + (double)strlen(label);
}

void* worker(void* unused) {
  for (int round = 0; round < 3; round++) spin(1000);
  return unused;
}

void descend(int levels) {
  if (levels > 1) descend(levels - 1);
}

void crash(void) { raise(SIGSEGV); }

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "plain";
  if (strcmp(mode, "deep") == 0) descend(600);
  if (strcmp(mode, "crash") == 0) crash();
  if (strcmp(mode, "exec") == 0) {
    if (fork() == 0) execl(argv[0], argv[0], NULL);
    wait(NULL);
  }
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  script();
  comment();
  weigh(-3, "a\"b", 0.5);
  return 0;
}
