// On three ranks: each kind of record that OTF2 has for MPI.
#include <mpi.h>

// Ranks 1 and 2 only, and in reverse order.
static void use_pair(MPI_Comm pair, int rank) {
  int value = rank;
  if (rank == 2) MPI_Send(&value, 1, MPI_INT, 1, 7, pair);
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, pair, MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, 0, pair);
}

static void pass_on(int rank) {
  double sent[3] = {0}, received[3];
  MPI_Request requests[2];
  MPI_Irecv(received, 3, MPI_DOUBLE, (rank + 2) % 3, 9, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(sent, 3, MPI_DOUBLE, (rank + 1) % 3, 9, MPI_COMM_WORLD, &requests[1]);
  for (int done = 0; !done;) MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Comm pair;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank > 0, -rank, &pair);
  if (rank > 0) use_pair(pair, rank);
  pass_on(rank);
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Finalize();
}
