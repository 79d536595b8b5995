// Works until the file "go" appears, then does much more work, in a new thread too, and leaves
// "done". With the argument "spawn" it first starts a second process and waits for it, as MPI_Init
// does.
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

extern char** environ;

long tick(long x) { return x * 3 + 1; }

void* burst(void* count) {
  long x = 0;
  for (long i = 0; i < (long)count; i++) x = tick(x) & 0xffff;
  return (void*)x;
}

void mark(const char* name) { close(creat(name, 0600)); }

int main(int argc, char** argv) {
  pthread_t thread;
  if (argc > 1 && argv[1][0] == '2') return 0;
  burst((void*)100);
  mark("ready");
  for (int i = 0; i < 3000 && access("go", F_OK) != 0; i++) usleep(10000);
  if (argc > 1) {
    pid_t second;
    posix_spawn(&second, argv[0], NULL, NULL, (char*[]){argv[0], "2", NULL}, environ);
    waitpid(second, NULL, 0);
  }
  burst((void*)300000);
  pthread_create(&thread, NULL, burst, (void*)1000);
  pthread_join(thread, NULL);
  mark("done");
  return 0;
}
