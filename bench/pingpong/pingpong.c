// Two ranks bounce 8 bytes. Prints the nanoseconds of one message, as the median of many batches.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kBatches = 101, kRounds = 5000 };

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int argc, char** argv) {
  int rank = 0;
  double ball = 0, seconds[kBatches];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int batch = 0; batch < kBatches; batch++) {
    const double start = MPI_Wtime();
    for (int round = 0; round < kRounds; round++) {
      if (rank == 0) MPI_Send(&ball, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(&ball, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (rank == 1) MPI_Send(&ball, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    }
    seconds[batch] = MPI_Wtime() - start;
  }
  qsort(seconds, kBatches, sizeof *seconds, compare);
  if (rank == 0) printf("%.1f\n", seconds[kBatches / 2] / (2 * kRounds) * 1e9);
  MPI_Finalize();
}
