// Starts MPI requests on two ranks and ends them in every way. Each function is named for its way.
#include <mpi.h>
#include <unistd.h>

static int rank, other, in[8], out[8];

static void post_receive(int tag, MPI_Request* request) {
  MPI_Irecv(&in[tag], 1, MPI_INT, other, tag, MPI_COMM_WORLD, request);
}

static void send_ints(int tag, int count) {
  MPI_Send(out, count, MPI_INT, other, tag, MPI_COMM_WORLD);
}

static void overlapped(void) {
  MPI_Request request;
  post_receive(0, &request);
  send_ints(0, 1);
  usleep(30000);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Rank 0 is inside one blocking call all the while that rank 1 sleeps.
static void blocked(void) {
  MPI_Request request;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  if (rank == 0) {
    MPI_Sendrecv(out, 1, MPI_INT, other, 1, in, 1, MPI_INT, other, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(in, 1, MPI_INT, other, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    usleep(30000);
    send_ints(1, 1);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void all_at_once(void) {
  MPI_Request requests[3] = {MPI_REQUEST_NULL};
  MPI_Irecv(in, 1, MPI_INT, other, 2, MPI_COMM_WORLD, &requests[1]);
  MPI_Isend(out, 1, MPI_INT, other, 2, MPI_COMM_WORLD, &requests[2]);
  MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
}

// Sends that finish at once share one handle.
static void out_of_order(void) {
  MPI_Request first, second;
  MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &first);
  MPI_Issend(out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &second);
  int index = 0;
  MPI_Waitany(1, &second, &index, MPI_STATUS_IGNORE);
  MPI_Wait(&first, MPI_STATUS_IGNORE);
}

static void polled(void) {
  MPI_Request requests[2];
  MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
  for (int done = 0; !done;) MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
  MPI_Ibarrier(MPI_COMM_WORLD, &requests[1]);
  for (int count = 0, indices[2]; count == 0;) {
    MPI_Testsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
  }
}

static void inspected(void) {
  MPI_Request request;
  MPI_Ibcast(in, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
  for (int done = 0; !done;) MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void persistent(void) {
  MPI_Request requests[2];
  MPI_Recv_init(in, 1, MPI_INT, other, 3, MPI_COMM_WORLD, &requests[0]);
  MPI_Send_init(out, 1, MPI_INT, other, 3, MPI_COMM_WORLD, &requests[1]);
  for (int round = 0; round < 2; round++) {
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
}

static void cancelled(void) {
  MPI_Request request;
  MPI_Status status;
  int flag = 0;
  MPI_Irecv(in, 1, MPI_INT, other, 99, MPI_COMM_WORLD, &request);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Test_cancelled(&status, &flag);
  if (!flag) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void freed(void) {
  MPI_Request request;
  MPI_Isend(out, 1, MPI_INT, other, 4, MPI_COMM_WORLD, &request);
  MPI_Request_free(&request);
  MPI_Recv(in, 1, MPI_INT, other, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void truncated(void) {
  MPI_Request requests[2];
  MPI_Irecv(in, 1, MPI_INT, other, 5, MPI_COMM_WORLD, &requests[0]);
  MPI_Recv_init(in + 1, 1, MPI_INT, other, 6, MPI_COMM_WORLD, &requests[1]);
  MPI_Start(&requests[1]);
  send_ints(5, 2);
  send_ints(6, 2);
  if (MPI_Waitall(1, &requests[0], MPI_STATUSES_IGNORE) == MPI_SUCCESS ||
      MPI_Wait(&requests[1], MPI_STATUS_IGNORE) == MPI_SUCCESS) {
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

static void matched(void) {
  MPI_Message message;
  MPI_Request request;
  send_ints(7, 1);
  MPI_Mprobe(other, 7, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(in, 1, MPI_INT, &message, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void one_sided(void) {
  MPI_Win window;
  MPI_Request request;
  int* memory = NULL;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
  MPI_Win_lock_all(0, window);
  MPI_Rput(out, 1, MPI_INT, other, 0, 1, MPI_INT, window, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void duplicated(void) {
  MPI_Comm copy;
  MPI_Request request;
  MPI_Comm_idup(MPI_COMM_WORLD, &copy, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_free(&copy);
}

static void on_file(void) {
  MPI_File file;
  MPI_Request request;
  MPI_File_open(MPI_COMM_WORLD, "requests.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                &file);
  MPI_File_iwrite_at(file, rank * sizeof out, out, 8, MPI_INT, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static int query_own(void* state, MPI_Status* status) {
  MPI_Status_set_elements(status, MPI_BYTE, 0);
  return MPI_Status_set_cancelled(status, 0);
}
static int free_own(void* state) { return MPI_SUCCESS; }
static int cancel_own(void* state, int is_complete) { return MPI_SUCCESS; }

static void generalized(void) {
  MPI_Request request;
  MPI_Grequest_start(query_own, free_own, cancel_own, NULL, &request);
  MPI_Grequest_complete(request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void partitioned(void) {
#if MPI_VERSION >= 4
  MPI_Request requests[2];
  MPI_Precv_init(in, 2, 2, MPI_INT, other, 8, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Psend_init(out, 2, 2, MPI_INT, other, 8, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests);
  MPI_Pready_range(0, 1, requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
#endif
}

static void forgotten(void) {
  MPI_Request request;
  MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  other = 1 - rank;
  forgotten();
  overlapped();
  blocked();
  all_at_once();
  out_of_order();
  polled();
  inspected();
  persistent();
  cancelled();
  freed();
  truncated();
  matched();
  one_sided();
  duplicated();
  on_file();
  generalized();
  partitioned();
  MPI_Finalize();
  return 0;
}
