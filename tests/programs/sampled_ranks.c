// Both ranks solve in each step, and rank 1 also refines. Each of those calls is short.
#include <mpi.h>

static volatile double sink;

#define KERNEL(name)                                        \
  __attribute__((noipa)) double name(double x) {            \
    for (int i = 0; i < 10000; i++) x = x * 0.999999 + 0.5; \
    return x;                                               \
  }
KERNEL(solve)
KERNEL(refine)

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 4; step++) {
    for (int i = 0; i < 500; i++) sink = solve(i);
    for (int i = 0; i < 3000 * rank; i++) sink = refine(i);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
