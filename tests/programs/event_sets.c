// Uses HDF5's event sets, and prints all that it learns from them.
#include <hdf5.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kLength = 64 };

static hid_t events, file, dataset;
static int numbers[kLength] = {[kLength - 1] = 42};

static void write_numbers(void) {
  H5Dwrite_async(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers, events);
}

static void write_too_few(void) {
  const hid_t space = H5Screate_simple(1, (hsize_t[]){3}, NULL);
  H5Dwrite_async(dataset, H5T_NATIVE_INT, space, H5S_ALL, H5P_DEFAULT, numbers, events);
  H5Sclose(space);
}

static void checkpoint(void) { write_numbers(); }

static size_t wait_for(uint64_t timeout) {
  size_t left = 0;
  hbool_t failed = 0;
  const herr_t result = H5ESwait(events, timeout, &left, &failed);
  printf("wait: result %d, %zu left, failed %d, %zd on the stack\n", result, left, failed,
         H5Eget_num(H5E_DEFAULT));
  return left;
}

static herr_t print_error(unsigned depth, const H5E_error2_t* error, void* prefix) {
  printf("%s %u: %s\n", (char*)prefix, depth, error->desc);
  return 0;
}

static void query_errors(void) {
  hbool_t failed = 0;
  size_t count = 0, cleared = 0;
  H5ES_err_info_t info;
  H5ESget_err_status(events, &failed);
  H5ESget_err_count(events, &count);
  if (H5ESget_err_info(events, 1, &info, &cleared) < 0 || cleared != 1) exit(1);
  printf("failed %d, %zu errors: %s in %s, line %u, counter %d\n", failed, count, info.api_name,
         info.app_func_name, info.app_line_num, (int)info.op_ins_count);
  H5Ewalk2(info.err_stack_id, H5E_WALK_UPWARD, print_error, "query");
  H5ESfree_err_info(1, &info);
  printf("stack is valid after its release: %d\n", H5Iis_valid(info.err_stack_id));
}

static int on_insert(const H5ES_op_info_t* info, void* name) {
  printf("%s: %s %s:%u %s %d\n", (char*)name, info->api_name, info->app_file_name,
         info->app_line_num, info->app_func_name, (int)info->op_ins_count);
  return strcmp(name, "refusing") == 0 ? -1 : 0;
}

static int on_complete(const H5ES_op_info_t* info, H5ES_status_t status, hid_t errors, void* name) {
  printf("%s: %d has status %d, took %lld\n", (char*)name, (int)info->op_ins_count, status,
         (long long)info->op_exec_time);
  if (errors >= 0) H5Ewalk2(errors, H5E_WALK_UPWARD, print_error, name);
  return 0;
}

// One overlaps 30 ms of work, one is waited for at once, and one is polled.
static void late(void) {
  checkpoint();
  usleep(30000);
  wait_for(H5ES_WAIT_FOREVER);
  write_numbers();
  wait_for(H5ES_WAIT_FOREVER);
  int copy[kLength] = {0};
  H5Dread_async(dataset, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, H5P_DEFAULT, copy, events);
  while (wait_for(H5ES_WAIT_NONE) > 0) continue;
  printf("read %d\n", copy[kLength - 1]);
}

static void failing(void) {
  write_numbers();
  write_too_few();
  wait_for(H5ES_WAIT_FOREVER);
  query_errors();
}

static void unasked(void) {
  write_too_few();
  wait_for(H5ES_WAIT_FOREVER);
}

static void cancelled(void) {
  size_t left = 0;
  hbool_t failed = 0;
  write_numbers();
  H5EScancel(events, &left, &failed);
  printf("cancel: %zu left, failed %d\n", left, failed);
  H5Fflush_async(file, H5F_SCOPE_LOCAL, events);  // Too late to cancel.
  H5EScancel(events, &left, &failed);
  wait_for(H5ES_WAIT_FOREVER);
}

static void callbacks(void) {
  H5ESregister_insert_func(events, on_insert, "replaced");
  H5ESregister_insert_func(events, on_insert, "inserted");
  H5ESregister_complete_func(events, on_complete, "completed");
  printf("null: %d\n", H5ESregister_complete_func(events, NULL, NULL));
  cancelled();
  failing();
}

static void refused(void) {
  H5ESregister_insert_func(events, on_insert, "refusing");
  printf("flush: %d\n", H5Fflush_async(file, H5F_SCOPE_LOCAL, events));
}

// The first set is closed too early, the second just left, and the third waited for after all.
static void forgotten(void) {
  write_numbers();
  printf("close: %d\n", H5ESclose(events));
  events = H5EScreate();
  checkpoint();
  events = H5EScreate();
  write_numbers();
  printf("close: %d\n", H5ESclose(events));
  wait_for(H5ES_WAIT_FOREVER);
  fflush(stdout);
  _exit(0);  // HDF5 cannot shut down like this.
}

static void killed(void) {
  write_numbers();
  raise(SIGKILL);
}

static void many_sets(void) {
  const hid_t first = events;
  static hid_t sets[600];
  for (int round = 0; round < 2; round++) {
    for (int index = 0; index < 600; index++) {
      events = sets[index] = H5EScreate();
      H5Fflush_async(file, H5F_SCOPE_LOCAL, events);
    }
    for (int index = 0; index < 600; index++) {
      H5ESwait(sets[index], H5ES_WAIT_FOREVER, &(size_t){0}, &(hbool_t){0});
      H5ESclose(sets[index]);
    }
  }
  events = first;
}

static void ranks(void) {
  int rank = 0, received = 0;
  MPI_Request request;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Iallreduce(&rank, &received, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  for (int count = 0; count <= rank; count++) checkpoint();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  H5ESwait(events, H5ES_WAIT_FOREVER, &(size_t){0}, &(hbool_t){0});
}

int main(int argc, char** argv) {
  const char* scenario = argc > 1 ? argv[1] : "";
  const int parallel = strcmp(scenario, "ranks") == 0;
  if (parallel) MPI_Init(&argc, &argv);
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
  char name[32];
  snprintf(name, sizeof name, "numbers-%d.h5", getpid());
  file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  const hid_t space = H5Screate_simple(1, (hsize_t[]){kLength}, NULL);
  dataset =
      H5Dcreate2(file, "numbers", H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  events = H5EScreate();
  if (dataset < 0 || events < 0) return 1;

#define RUN(function) \
  if (strcmp(scenario, #function) == 0) function()
  RUN(late);
  RUN(failing);
  RUN(unasked);
  RUN(cancelled);
  RUN(callbacks);
  RUN(refused);
  RUN(forgotten);
  RUN(killed);
  RUN(many_sets);
  RUN(ranks);

  if (H5ESclose(events) < 0 || H5Dclose(dataset) < 0 || H5Fclose(file) < 0) return 1;
  if (parallel) MPI_Finalize();
  return 0;
}
