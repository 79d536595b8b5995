/* Passes strings of every length at every alignment, on both sides of the border of two pages. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noinline)) long text(const char* string, long length) {
  __asm__ volatile("" : : "r"(string) : "memory");
  return length;
}

int main(void) {
  const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
  char* const pages =
      mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int before = 0; before < 120; before++) {
    for (int length = 0; length < 110; length++) {
      char* const string = pages + page_size - before;
      for (int i = 0; i < length; i++) string[i] = (char)('a' + i % 26);
      string[length] = '\0';
      text(string, length);
    }
  }
  puts("done");
}
