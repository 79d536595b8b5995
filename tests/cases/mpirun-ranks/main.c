// Rank r calls work() 10 * (r + 1) times.
#include <mpi.h>
#include <stdio.h>

int work(int x) { return x + 1; }

int solve(int rank) {
  int x = 0, total;
  for (int i = 0; i < 10 * (rank + 1); i++) x = work(x);
  MPI_Allreduce(&x, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return total;
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int total = solve(rank);
  if (rank == 0) printf("%d\n", total);
  return MPI_Finalize();
}
