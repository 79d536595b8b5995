// Rank r calls work() r + 1 times. An argument makes rank 1 fail while the others wait for it.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void work(void) {}

void await_message(void) {
  int value;
  MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Tells rank 1 from inside this call, so that it is surely open when rank 1 fails.
void wait_for_ever(void) {
  int value = 0;
  MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  for (;;) pause();
}

void fail(const char* how) {
  if (strcmp(how, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
  if (strcmp(how, "crash") == 0) raise(SIGSEGV);
  puts("stuck");
  fflush(stdout);
  for (;;) pause();
}

int main(int argc, char** argv) {
  int rank, size, sum;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 0; i <= rank; i++) work();
  if (argc > 1) {
    if (rank != 1) wait_for_ever();
    for (int i = 1; i < size; i++) await_message();
    fail(argv[1]);
  }
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%d\n", sum);
  return MPI_Finalize();
}
