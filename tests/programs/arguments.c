// Functions whose arguments and results the tests record. Each scenario calls a few.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum mode { OFF, READ = 1, WRITE = 2, APPEND = 8 };
struct pair {
  long a, b;
};
struct huge {
  char bytes[1024];
};

enum mode default_mode;
int table[4];

long number(long n) { return n; }
const char* text(const char* s) { return s; }
void* pointer(void* p) { return p; }
double mixed(int a, double x, int b, float y) { return a + x + b + y; }
float single(float x) { return 2 * x; }
long double extended(long double x, long double y) { return x + y; }
long many(long a, long b, long c, long d, long e, long f, long g, long h) { return g + h; }
double crowd(double a, double b, double c, double d, double e, double f, double g, double h,
             double i, double j) {
  return i + j;
}
struct pair couple(struct pair p) {
  return p;
}
void large(int n, struct huge h) {}
int slow(int n) { return n + usleep(n == 7 ? 60000 : 0) * 0; }
int quick(int n) { return n; }
void* count_up(void* first) {
  for (long i = 0; i < 20000; i++) number((long)first + i);
  return 0;
}

static void strings(void) {
  char line[100] = {0};
  text("lid"), text(""), text(0), text("a\tb\n\b\"\\"), text("\033[2J\xff"), text("größe");
  text(memset(line, 'a', 97)), text(memset(line, 'b', 98));
}

static void* idle(void* unused) { return unused; }

static void run_a_thread(void) {
  pthread_t thread;
  pthread_create(&thread, 0, idle, 0);
  pthread_join(thread, 0);
}

static void bad_pointers(void) {
  char* pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + 4096, 4096, PROT_NONE);
  errno = 1234;
  // NOLINTNEXTLINE(bugprone-not-null-terminated-result): the string must run off its page.
  text((char*)16), text((char*)-1), text(memcpy(pages + 4093, "end", 3)), text(pages + 4096);
  printf("%d\n", errno);
}

static void refuse_process_vm_readv(void) {
  struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                               BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                               BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog program = {4, code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
    abort();
}

static void floats(void) {
  feclearexcept(FE_ALL_EXCEPT);
  printf("%f %f %Lf", mixed(1, 0.5, 2, 0.25f), single(1.5f), extended(1.25L, -4.0L));
  printf(" %f %d\n", crowd(1, 2, 3, 4, 5, 6, 7, 8, 9, 10), fetestexcept(FE_INVALID));
}

static void library(void) {
  char* copy = strdup("12");
  close(open("/dev/null", O_WRONLY | O_CLOEXEC));
  // NOLINTNEXTLINE(bugprone-unused-return-value): only the tracer looks at it.
  access("/missing", R_OK | W_OK);
  chmod("/missing", 0644);
  lseek(-1, 3, SEEK_END);
  raise(0);
  table[0] = atoi(copy);
  table[1] = atof(copy);
  table[2] = (unsigned char)*strchr(copy, '2');
}

static void tasks(void) {
  pthread_t thread;
  pthread_create(&thread, 0, count_up, (void*)50000);
  count_up(0);
  pthread_join(thread, 0);
  if (fork() == 0) _exit(*text("child") != 'c');
  wait(0);
}

int main(int argc, char** argv) {
  const char* scenario = argv[1];
  if (!strcmp(scenario, "number"))
    for (int i = 2; i < argc; i++) number(strtoul(argv[i], 0, 0));
  if (!strcmp(scenario, "strings")) strings();
  if (!strcmp(scenario, "sandbox")) run_a_thread(), refuse_process_vm_readv(), bad_pointers();
  if (!strcmp(scenario, "threaded")) run_a_thread(), bad_pointers();
  if (!strcmp(scenario, "bad")) bad_pointers();
  if (!strcmp(scenario, "pointers"))
    pointer(0), pointer((void*)48), pointer(number), pointer(table + 2), pointer(stdout);
  if (!strcmp(scenario, "floats")) floats();
  if (!strcmp(scenario, "places")) many(1, 2, 3, 4, 5, 6, 7, 8), couple((struct pair){1, 2});
  if (!strcmp(scenario, "large")) large(1, (struct huge){{0}});
  if (!strcmp(scenario, "library")) library();
  if (!strcmp(scenario, "timed")) quick(1), slow(7), quick(2);
  if (!strcmp(scenario, "tasks")) tasks();
  return 0;
}
