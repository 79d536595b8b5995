// Each of two ranks uses one file in every manner of MPI-IO.
#include <mpi.h>
#include <stdio.h>

enum { kShare = 4096 };

static int numbers[kShare];

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, count = 0, error_class = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const MPI_Offset start = rank * kShare;

  MPI_File file;
  MPI_Status status;
  MPI_Request request;
  MPI_File_open(MPI_COMM_WORLD, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, start, numbers, 1024, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_write_at(file, start, numbers, 10, MPI_DOUBLE, &status);
  MPI_File_iwrite_at(file, start, numbers, 3, MPI_SHORT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_write_at_all_begin(file, start, numbers, 5, MPI_INT);
  MPI_File_write_at_all_end(file, numbers, &status);
  MPI_File_sync(file);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_read_at_all(file, start, numbers, 100, MPI_INT, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  MPI_File_read_at(file, 2 * kShare - 24, numbers, 100, MPI_BYTE, MPI_STATUS_IGNORE);
#if MPI_VERSION >= 4
  MPI_File_read_at_c(file, start, numbers, 7, MPI_BYTE, MPI_STATUS_IGNORE);
#endif
  MPI_File_close(&file);

  MPI_Error_class(MPI_File_open(MPI_COMM_SELF, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file),
                  &error_class);
  if (rank == 0) printf("%d read, missing: %d\n", count, error_class == MPI_ERR_NO_SUCH_FILE);
  MPI_Finalize();
}
