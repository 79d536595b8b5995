#include <mpi.h>
#include <stdio.h>

int exchange(int value) {
  int total;
  MPI_Allreduce(&value, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return total;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int i = 0; i < 3; i++) printf("%d\n", exchange(i));
  return MPI_Finalize();
}
