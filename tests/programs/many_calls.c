// Its replay is longer than any screen or pipe.
int leaf(int x) { return x + 1; }

int main(void) {
  int count = 0;
  while (count < 100000) count = leaf(count);
  return 0;
}
