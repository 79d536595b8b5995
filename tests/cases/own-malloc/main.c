// The program replaces malloc with a locking allocator whose internals are traced too.
// A hook that allocates while the lock is held would wait for ever; here it exits with 3.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Alignas(16) char arena[1 << 28];
static size_t used;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int holding;

void* carve(size_t size) {
  size_t* block = (size_t*)(arena + used);
  used += 16 + (size + 15) / 16 * 16;
  block[0] = size;
  return block + 2;
}

void* malloc(size_t size) {
  if (holding++) _exit(3);
  pthread_mutex_lock(&lock);
  void* p = carve(size);
  pthread_mutex_unlock(&lock);
  holding--;
  return p;
}
void free(void* p) {}
void* calloc(size_t n, size_t size) { return malloc(n * size); }
void* realloc(void* old, size_t size) {
  void* p = malloc(size);
  if (old) memcpy(p, old, ((size_t*)old)[-2] < size ? ((size_t*)old)[-2] : size);
  return p;
}

void* make_node(long value) {
  long* node = malloc(sizeof *node);
  *node = value;
  return node;
}

void* build_list(void* count) {
  long total = 0;
  for (long i = 0; i < (long)count; i++) total += *(long*)make_node(i);
  return (void*)total;
}

int main(void) {
  pthread_t thread;
  void* total;
  pthread_create(&thread, NULL, build_list, (void*)20000);
  pthread_join(thread, &total);
  printf("%ld\n", (long)total);
  return 0;
}
