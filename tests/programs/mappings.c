// Maps files and memory. The argument says how: through the C library's functions, through
// syscall(), or through functions that were overwritten as UCX and Open MPI do.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kPiece = 1 << 16, kAccess = PROT_READ | PROT_WRITE };

#define RAW(name)                                                                \
  static void* raw_##name(void* a, size_t b, size_t c, long d, long e, long f) { \
    return (void*)syscall(SYS_##name, a, b, c, d, e, f);                         \
  }
RAW(mmap)
RAW(mremap)
RAW(munmap)

typedef void* Function(void*, size_t, size_t, long, long, long);
static Function *map, *remap, *unmap;

static Function* choose(const char* how, const char* name, Function* raw) {
  if (strcmp(how, "raw") == 0) return raw;
  char* const entry = dlsym(RTLD_DEFAULT, name);
  if (strcmp(how, "overwritten") != 0) return (Function*)entry;
#ifdef __x86_64__
  const char jump[] = "\xff\x25\0\0\0";  // jmp *0(%rip)
#else
  const uint32_t jump[] = {0x58000050, 0xd61f0200};  // ldr x16, .+8; br x16
#endif
  const uintptr_t page_size = getpagesize();
  char* const page = (char*)((uintptr_t)entry & -page_size);
  mprotect(page, 2 * page_size, kAccess | PROT_EXEC);
  memcpy(entry, jump, sizeof jump);
  memcpy(entry + sizeof jump, &raw, sizeof raw);
  __builtin___clear_cache(entry, entry + 16);
  return (Function*)entry;
}

void map_file(void) {
  const int fd = open("data", O_RDWR | O_CREAT, 0600);
  ftruncate(fd, 5 * kPiece);
  char* view = map(NULL, 3 * kPiece, kAccess, MAP_SHARED, fd, 0);
  syscall(SYS_pwrite64, fd, "text", 4, 0);
  close(fd);
  view = remap(view, 3 * kPiece, 5 * kPiece, MREMAP_MAYMOVE, 0, 0);
  view[4 * kPiece] = 1;
  msync(view + 4 * kPiece, kPiece, MS_SYNC);
  unmap(view, 5 * kPiece, 0, 0, 0, 0);
  // This is no longer the file.
  msync(map(view, kPiece, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kPiece, MS_SYNC);
}

void map_memory(void) {
  unmap(map(NULL, 2 * kPiece, kAccess, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), kPiece, 0, 0, 0, 0);
  map(NULL, 4 * kPiece, kAccess, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0);
}

void move_break(void) {
  sbrk(3 * kPiece);
  sbrk(-kPiece);
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  map = choose(argv[1], "mmap", raw_mmap);
  remap = choose(argv[1], "mremap", raw_mremap);
  unmap = choose(argv[1], "munmap", raw_munmap);
  // The tracer looks at all modules again, and must not take the C library for a new one.
  if (dlopen("libresolv.so.2", RTLD_NOW) == NULL) return 1;
  map_file();
  map_memory();
  move_break();
}
