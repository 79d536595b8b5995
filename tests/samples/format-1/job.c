// Two ranks that leave every kind of data in a trace.
#include <Python.h>
#include <mixtrace.h>
#include <mpi.h>
#include <sched.h>

enum Side { LEFT, RIGHT };
void* kept;

double weigh(const char* name, enum Side side, int count) { return count / 2.0; }

void move_to_each_cpu(void) {
  for (int cpu = 0; cpu < 2; cpu++) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
    usleep(1000);
  }
}

void exchange(int rank) {
  char sent[100] = {0}, received[100];
  MPI_Request requests[2];
  MPI_Irecv(received, 100, MPI_CHAR, 1 - rank, 7, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(sent, 10 + 10 * rank, MPI_CHAR, 1 - rank, 7, MPI_COMM_WORLD, &requests[1]);
  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
}

void keep_block(void) {
  MIXTRACE_MEMORY_CLASS("cache");
  kept = malloc(100000);
}

void save(int rank) {
  static char block[512];
  MPI_Comm all;
  MPI_File file;
  MPI_Comm_dup(MPI_COMM_WORLD, &all);
  MPI_File_open(all, "result", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, 512 * rank, block, 512, MPI_CHAR, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

void run_python(void) {
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.site_import = 0;
  Py_InitializeFromConfig(&config);
  PyRun_SimpleString("def double(number): return 2 * number\ndouble(21)");
}

void* helper(void* unused) {
  usleep(400000);
  pthread_setname_np(pthread_self(), "helper");
  usleep(400000);
  weigh("lid", RIGHT, 3);
  return unused;
}

int main(void) {
  int rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 3; step++) {
    MIXTRACE_STEP("step", step);
    MIXTRACE_REGION("exchange");
    if (rank == 1) usleep(20000);
    exchange(rank);
    MIXTRACE_COUNTER("energy", step + 0.5);
  }
  MIXTRACE_MARK("solved");
  move_to_each_cpu();
  keep_block();
  save(rank);
  run_python();
  pthread_t thread;
  pthread_create(&thread, NULL, helper, NULL);
  pthread_join(thread, NULL);
  return MPI_Finalize();
}
