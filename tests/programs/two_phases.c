// Two phases on two ranks, each with something for every report. All that belongs to a phase has
// its name. The argument multiplies what `solve` does.
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "mixtrace.h"

static int rank;
static void* volatile block;

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Rank `late` keeps the other waiting, and then sends to it.
#define PHASE(name, late)                                                   \
  static void name##_short(void) {                                          \
    for (volatile int i = 0; i < 5000; i++) continue;                       \
  }                                                                         \
  static void* name##_thread(void* unused) {                                \
    usleep(5000);                                                           \
    return unused;                                                          \
  }                                                                         \
  static void name(int count) {                                             \
    MIXTRACE_REGION(#name);                                                 \
    pthread_t thread;                                                       \
    pthread_create(&thread, NULL, name##_thread, NULL);                     \
    pthread_join(thread, NULL);                                             \
    for (const double end = cpu_seconds() + 0.08; cpu_seconds() < end;) {   \
      for (int i = 0; i < 20; i++) name##_short();                          \
    }                                                                       \
    MPI_Barrier(MPI_COMM_WORLD);                                            \
    const int file = open(#name ".out", O_WRONLY | O_CREAT, 0600);          \
    for (int i = 0; i < count; i++) {                                       \
      MPI_Request request;                                                  \
      int value = 0;                                                        \
      free(block = malloc(1000));                                           \
      if (write(file, &value, sizeof value) < 0) abort();                   \
      if (rank == (late)) {                                                 \
        usleep(30000);                                                      \
        MPI_Send(&value, 1, MPI_INT, !(late), 0, MPI_COMM_WORLD);           \
      } else {                                                              \
        MPI_Irecv(&value, 1, MPI_INT, (late), 0, MPI_COMM_WORLD, &request); \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                              \
      }                                                                     \
    }                                                                       \
    close(file);                                                            \
  }

PHASE(load, 1)
PHASE(solve, 0)

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  load(3);
  MPI_Barrier(MPI_COMM_WORLD);
  solve(5 * (int)strtol(argv[1], NULL, 10));
  MPI_Finalize();
}
