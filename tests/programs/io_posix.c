// Reads and writes through POSIX and stdio. The argument names a scenario.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static char block[1 << 16];

static int create(const char* path) { return open(path, O_CREAT | O_TRUNC | O_RDWR, 0600); }

static void write_small(int fd) {
  for (int i = 0; i < 1000; i++) write(fd, block, 10);
}

static void write_large(int fd) { pwrite(fd, block, sizeof block, 10000); }

static void calls(void) {
  const int fd = create("data");
  write_small(fd);
  write_large(fd);
  const struct iovec parts[] = {{block, 100}, {block, 200}};
  writev(fd, parts, 2);
  preadv(fd, parts, 2, 0);
  pread(fd, block, 500, 10000 + sizeof block - 40);
  fsync(fd);
  const int copy = create("copy");
  sendfile(copy, fd, (off_t[]){0}, 700);
  close(copy);
  close(fd);
}

static void streams(void) {
  FILE* file = fopen("text", "w+");
  for (int i = 0; i < 100; i++) fwrite("0123456789", 5, 2, file);
  fprintf(file, "\n%d %.1f %s %d %d %d %d %d %.1f %.1Lf\n", 1, 2.5, "3", 4, 5, 6, 7, 8, 9.5, 10.5L);
  fputs("abc\n", file);
  fputc('x', file);
  fseek(file, 0, SEEK_SET);
  char line[100];
  const size_t items = fread(block, 7, 143, file);
  fgets(line, sizeof line, file);
  printf("%zu %.2f %s", items, 0.25, line);
  while (fgetc(file) != EOF) continue;
  fclose(file);
  FILE* memory = fmemopen(line, sizeof line, "w");
  fprintf(memory, "%s %d", "in memory", 1);
  fclose(memory);
  puts(line);
}

static void failures(void) {
  open("missing", O_RDONLY);
  printf("%d\n", errno);
  const int full = open("/dev/full", O_WRONLY);
  for (int i = 0; i < 3; i++) write(full, block, 1);
  printf("%d\n", errno);
  close(99);
  printf("%d\n", errno);
  open((const char*)8, O_RDONLY);
  printf("%d\n", errno);
  FILE* stream = fdopen(full, "w");
  fputs("lost", stream);
  fclose(stream);
  printf("%d\n", errno);
  errno = EDOM;
  const int fd = create("fine");
  write(dup(fd), block, 1);
  close(fd);
  printf("%d\n", errno);
}

// One number means one file after another.
static void descriptors(void) {
  const int fd = create("first");
  write(fd, block, 1);
  dup2(create("second"), fd);
  write(fd, block, 2);
  close(fd);
  mkdir("sub", 0700);
  write(openat(open("sub/.", O_RDONLY), "third", O_CREAT | O_WRONLY, 0600), block, 3);
  closefrom(fd);
  int ends[2];
  pipe(ends);
  write(ends[1], block, 4);
  const int odd = create("\033[31m\"odd\",<b>");
  write(odd, block, 5);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, odd, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  posix_spawn(&child, "/bin/true", &actions, NULL, (char*[]){"true", NULL}, environ);
  wait(NULL);
  write(odd, block, 6);
}

static void* write_shared(void* fd) {
  write_small(*(int*)fd);
  return NULL;
}

static void tasks(void) {
  int fd = create("shared");
  write(fd, block, 7);
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, write_shared, &fd);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  if (fork() == 0) {
    write_small(fd);
    _exit(0);
  }
  wait(NULL);
  raise(SIGKILL);
}

// The frame of the call that was cancelled is still intact above this one's calls.
static void write_farewell(void* file) {
  volatile char untouched[1 << 14];
  untouched[0] = 0;
  fputs("farewell", file);
  fclose(file);
}

static void* read_forever(void* stream) {
  pthread_cleanup_push(write_farewell, fopen("farewell", "w"));
  fgetc(stream);
  pthread_cleanup_pop(0);
  return NULL;
}

static void cancelled(void) {
  int ends[2];
  pipe(ends);
  pthread_t thread;
  void* result = NULL;
  pthread_create(&thread, NULL, read_forever, fdopen(ends[0], "r"));
  while (access("farewell", F_OK) != 0) usleep(1000);
  pthread_cancel(thread);
  pthread_join(thread, &result);
  printf("cancelled: %d\n", result == PTHREAD_CANCELED);
  rename("farewell", "done");
}

static void many(void) {
  const int fd = open("/dev/null", O_WRONLY);
  for (int i = 0; i < 200; i++) write_small(fd);
}

// Each spelling of the path is a name of its own.
static void names(void) {
  for (int i = 0; i < 12000; i++) {
    char path[64] = "/dev/";
    for (int bit = 0; bit < 14; bit++) strcat(path, (i >> bit & 1) != 0 ? "./" : "/");
    const int fd = open(strcat(path, "null"), O_WRONLY);
    write(fd, block, 10);
    close(fd);
  }
}

static int wake_up[2];

static void on_alarm(int signal) {
  const int saved = errno;
  write(wake_up[1], block, 3);
  errno = saved;
}

// The handler does I/O inside a read, which it then makes fail.
static void interrupted(void) {
  int silent[2];
  pipe(silent);
  pipe(wake_up);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  ualarm(20000, 20000);
  const ssize_t result = read(silent[0], block, 1);
  ualarm(0, 0);
  printf("%zd %m\n", result);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (strcmp(argv[1], "calls") == 0) calls();
  if (strcmp(argv[1], "streams") == 0) streams();
  if (strcmp(argv[1], "failures") == 0) failures();
  if (strcmp(argv[1], "descriptors") == 0) descriptors();
  if (strcmp(argv[1], "tasks") == 0) tasks();
  if (strcmp(argv[1], "cancelled") == 0) cancelled();
  if (strcmp(argv[1], "many") == 0) many();
  if (strcmp(argv[1], "names") == 0) names();
  if (strcmp(argv[1], "interrupted") == 0) interrupted();
  return 0;
}
