// Uses MPI in the way that its argument names. Under "all", each rank writes a line "from to bytes"
// into sent-RANK for every message that it sends, and checks its statuses.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "line %d fails\n", __LINE__), MPI_Abort(WORLD, 9)
enum { kMany = 100 };

static int rank, size, next, previous;
static int out[4096], in[4096];

static void sent(int to, int ints) { printf("%d %d %d\n", rank, to, ints * (int)sizeof(int)); }

static void expect(const MPI_Status* status, int source, int tag, int ints) {
  int count = 0;
  MPI_Get_count(status, MPI_INT, &count);
  CHECK(status->MPI_SOURCE == source && status->MPI_TAG == tag && count == ints);
}

static void blocking(void) {
  static char buffer[1024];
  MPI_Request request;
  MPI_Status status;
  MPI_Buffer_attach(buffer, sizeof buffer);
  int (*const sends[])(const void*, int, MPI_Datatype, int, int, MPI_Comm) = {MPI_Send, MPI_Ssend,
                                                                              MPI_Bsend, MPI_Rsend};
  for (int kind = 0; kind < 4; kind++) {
    MPI_Irecv(in, 99, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Barrier(WORLD);
    sends[kind](out, kind + 1, MPI_INT, next, kind, WORLD);
    sent(next, kind + 1);
    MPI_Wait(&request, kind % 2 ? &status : MPI_STATUS_IGNORE);
    if (kind % 2) expect(&status, previous, kind, kind + 1);
  }
  MPI_Sendrecv(out, 5, MPI_INT, next, 7, in, 99, MPI_INT, MPI_ANY_SOURCE, 7, WORLD, &status);
  expect(&status, previous, 7, 5);
  sent(next, 5);
  MPI_Sendrecv_replace(in, 6, MPI_INT, previous, 8, next, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
  sent(previous, 6);
  MPI_Send(out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  MPI_Recv(in, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);

  MPI_Datatype strided;
  MPI_Type_vector(3, 2, 10, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  MPI_Bsend(out, 2, strided, next, 9, WORLD);
  sent(next, 12);
  MPI_Type_free(&strided);
  MPI_Recv(in, 99, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, MPI_STATUS_IGNORE);
}

// The receives are wildcards, so they match only if their completion is seen.
static void completions(void) {
  for (int way = 0; way < 10; way++) {
    MPI_Request requests[2 * kMany + 1];
    MPI_Status statuses[2 * kMany + 1];
    const int pairs = way % 2 ? kMany : 2, count = 2 * pairs + 1;
    int indices[2 * kMany + 1], flag = 0, done = 0;
    requests[0] = MPI_REQUEST_NULL;
    for (int i = 0; i < pairs; i++) {
      MPI_Irecv(in + 8 * i, 8, MPI_INT, MPI_ANY_SOURCE, 20 + way, WORLD, &requests[2 * i + 1]);
      (i % 2 ? MPI_Issend : MPI_Isend)(out, i % 8, MPI_INT, next, 20 + way, WORLD,
                                       &requests[2 * i + 2]);
      sent(next, i % 8);
    }
    switch (way) {
      case 0:
        for (int i = 0; i < count; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        break;
      case 1:
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        break;
      case 2:
        while (done != MPI_UNDEFINED) MPI_Waitany(count, requests, &done, MPI_STATUS_IGNORE);
        break;
      case 3:
        while (done != MPI_UNDEFINED) MPI_Waitsome(count, requests, &done, indices, statuses);
        break;
      case 4:
        for (int i = 0; i < count; i += flag) MPI_Test(&requests[i], &flag, statuses);
        break;
      case 5:
        while (!flag) MPI_Testall(count, requests, &flag, statuses);
        expect(&statuses[3], previous, 25, 1);
        break;
      case 6:
        while (!flag || done != MPI_UNDEFINED) MPI_Testany(count, requests, &done, &flag, statuses);
        break;
      case 8:
      case 9:
        for (int i = 1; i < count; i += flag)
          MPI_Request_get_status(requests[i], &flag, MPI_STATUS_IGNORE);
        for (int i = 1; way == 8 && i < count; i++) MPI_Request_free(&requests[i]);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        break;
      default:
        while (done != MPI_UNDEFINED)
          MPI_Testsome(count, requests, &done, indices, MPI_STATUSES_IGNORE);
    }
  }
}

static void persistent_and_probed(void) {
  MPI_Request requests[2];
  MPI_Message message;
  MPI_Status status;
  MPI_Recv_init(in, 99, MPI_INT, MPI_ANY_SOURCE, 30, WORLD, &requests[0]);
  MPI_Send_init(out, 11, MPI_INT, next, 30, WORLD, &requests[1]);
  for (int round = 0; round < 3; round++) {
    if (round == 1) {
      MPI_Start(&requests[0]);
      MPI_Start(&requests[1]);
    } else {
      MPI_Startall(2, requests);
    }
    sent(next, 11);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);  // They are inactive.
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);

  MPI_Irecv(in, 1, MPI_INT, previous, 31, WORLD, &requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

  for (int way = 0, flag = 0; way < 4; way++, flag = 0) {
    MPI_Isend(out, 13 + way, MPI_INT, next, 40 + way, WORLD, &requests[0]);
    MPI_Request_free(&requests[0]);
    sent(next, 13 + way);
    if (way == 0) MPI_Probe(MPI_ANY_SOURCE, 40, WORLD, &status);
    while (way == 1 && !flag) MPI_Iprobe(MPI_ANY_SOURCE, 41, WORLD, &flag, &status);
    if (way == 2) MPI_Mprobe(MPI_ANY_SOURCE, 42, WORLD, &message, &status);
    while (way == 3 && !flag) MPI_Improbe(MPI_ANY_SOURCE, 43, WORLD, &flag, &message, &status);
    expect(&status, previous, 40 + way, 13 + way);
    if (way < 2) MPI_Recv(in, 99, MPI_INT, previous, 40 + way, WORLD, MPI_STATUS_IGNORE);
    if (way >= 2) MPI_Mrecv(in, 99, MPI_INT, &message, MPI_STATUS_IGNORE);
  }
}

// Every member sends to the next. The program learns that one's world rank from a collective.
static void ring_on(MPI_Comm comm, int ints) {
  int me = 0, members = 0, world_ranks[16];
  if (comm == MPI_COMM_NULL) return;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &members);
  MPI_Allgather(&rank, 1, MPI_INT, world_ranks, 1, MPI_INT, comm);
  MPI_Sendrecv(out, ints, MPI_INT, (me + 1) % members, 0, in, 999, MPI_INT, MPI_ANY_SOURCE, 0, comm,
               MPI_STATUS_IGNORE);
  sent(world_ranks[(me + 1) % members], ints);
  if (comm != MPI_COMM_SELF) MPI_Comm_free(&comm);
}

static void communicators(void) {
  MPI_Comm comm, half, bridge;
  MPI_Group world, group;
  MPI_Request request;
  int periodic = 1, ends[] = {size - 1, 0};
  ring_on(MPI_COMM_SELF, 100);
  if (rank == 1) MPI_Comm_dup(MPI_COMM_SELF, &comm);  // The ranks' counts of communicators differ.
  MPI_Comm_split(WORLD, 0, -rank, &half);
  MPI_Comm_dup(half, &comm);
  ring_on(comm, 101);
  MPI_Comm_idup(half, &comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  ring_on(comm, 102);
  ring_on(half, 103);
  MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 0, 0, &comm);
  ring_on(comm, 104);
  MPI_Cart_create(WORLD, 1, &size, &periodic, 1, &comm);
  ring_on(comm, 105);
  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 2, ends, &group);
  if (rank == 0 || rank == size - 1) {
    MPI_Comm_create_group(WORLD, group, 5, &comm);
    ring_on(comm, 106);
  }

  MPI_Comm_split(WORLD, rank == 0, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, rank == 0, 6, &bridge);
  if (rank == 0) MPI_Send(out, 107, MPI_INT, size - 2, 0, bridge), sent(size - 1, 107);
  if (rank == size - 1) MPI_Recv(in, 999, MPI_INT, MPI_ANY_SOURCE, 0, bridge, MPI_STATUS_IGNORE);
  MPI_Intercomm_merge(bridge, rank == 0, &comm);
  ring_on(comm, 108);
}

static void errors(void) {
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  CHECK(MPI_Send(out, 1, MPI_DATATYPE_NULL, next, 0, WORLD) != MPI_SUCCESS);
  CHECK(MPI_Send(out, 1, MPI_INT, size, 0, WORLD) != MPI_SUCCESS);
  CHECK(MPI_Recv(in, -1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  MPI_Request request;
  MPI_Isend(out, 3, MPI_INT, next, 50, WORLD, &request);
  sent(next, 3);
  CHECK(MPI_Recv(in, 2, MPI_INT, previous, 50, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void newer_calls(void) {
#if MPI_VERSION >= 4 && defined(MPICH)
  MPI_Request request;
  MPI_Isend_c(out, 17, MPI_INT, next, 60, WORLD, &request);
  sent(next, 17);
  MPI_Recv_c(in, 99, MPI_INT, MPI_ANY_SOURCE, 60, WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Isendrecv(out, 18, MPI_INT, next, 61, in, 99, MPI_INT, previous, 61, WORLD, &request);
  sent(next, 18);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Allreduce_init(out, in, 2, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
  for (int round = 0; round < 2; round++) {
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
#endif
}

// On three ranks. The library's own messages for the file are not the program's.
static void collectives(void) {
  const int counts[] = {1, 2, 3}, places[] = {0, 10, 20};
  const int mine[] = {rank + 1, rank + 1, rank + 1};
  MPI_Request request;
  MPI_File file;
  MPI_Bcast(in, 2, MPI_INT, 1, WORLD);
  MPI_Reduce(out, in, 3, MPI_INT, MPI_SUM, 2, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, in, 4, MPI_INT, MPI_SUM, WORLD);
  if (rank == 0) MPI_Gather(MPI_IN_PLACE, -7, MPI_DATATYPE_NULL, in, 5, MPI_INT, 0, WORLD);
  if (rank != 0) MPI_Gather(out, 5, MPI_INT, NULL, 0, MPI_DATATYPE_NULL, 0, WORLD);
  MPI_Scatterv(out, counts, places, MPI_INT, in, rank + 1, MPI_INT, 0, WORLD);
  MPI_Allgatherv(out, rank + 1, MPI_INT, in, counts, places, MPI_INT, WORLD);
  MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
  MPI_Alltoallv(out, mine, places, MPI_INT, in, counts, places, MPI_INT, WORLD);
  MPI_Iscan(out, in, 7, MPI_INT, MPI_SUM, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);

  MPI_Datatype interleaved;
  MPI_Type_vector(8, 1, size, MPI_INT, &interleaved);
  MPI_Type_commit(&interleaved);
  MPI_File_open(WORLD, "numbers", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_set_view(file, 4 * rank, MPI_INT, interleaved, "native", MPI_INFO_NULL);
  MPI_File_write_all(file, out, 8, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static void* exchange_in_thread(void* tag) {
  int received[64];
  for (int round = 0; round < 5; round++) {
    MPI_Request requests[2];
    MPI_Irecv(received, 64, MPI_INT, MPI_ANY_SOURCE, *(int*)tag, WORLD, &requests[0]);
    MPI_Isend(out, *(int*)tag, MPI_INT, next, *(int*)tag, WORLD, &requests[1]);
    sent(next, *(int*)tag);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  return NULL;
}

static void threads(void) {
  int tags[] = {51, 52};
  pthread_t thread;
  pthread_create(&thread, NULL, exchange_in_thread, &tags[0]);
  exchange_in_thread(&tags[1]);
  pthread_join(thread, NULL);
}

// With many messages in flight, so that a busy machine needs few turns.
static void volleys(int rounds, int length) {
  MPI_Comm comm;
  MPI_Comm_split(WORLD, 0, -rank, &comm);
  const int to = size - 1 - next, from = size - 1 - previous;
  for (int round = 0; round < rounds; round++) {
    for (int turn = 0; turn < 2; turn++) {
      for (int i = 0; i < length; i++) {
        if ((turn == 0) == (rank == 0)) {
          MPI_Send(out, 1, MPI_INT, to, 0, comm);
        } else {
          MPI_Recv(in, 1, MPI_INT, from, 0, comm, MPI_STATUS_IGNORE);
        }
      }
    }
  }
}

static void die_on_error(MPI_Comm* comm, int* error, ...) { raise(SIGKILL); }

// Rank 0 dies inside a receive, after a send with the wrong tag.
static void stuck(void) {
  MPI_Request request;
  MPI_Errhandler handler;
  if (rank == 1) MPI_Irecv(in, 1, MPI_INT, 0, 2, WORLD, &request);
  if (rank == 0) MPI_Send(out, 3, MPI_INT, 1, 1, WORLD);
  MPI_Barrier(WORLD);
  if (rank == 1) MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_create_errhandler(die_on_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Recv(in, -1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  next = (rank + 1) % size;
  previous = (rank + size - 1) % size;
  if (strcmp(argv[1], "all") == 0) {
    char name[32];
    snprintf(name, sizeof name, "sent-%d", rank);
    CHECK(freopen(name, "w", stdout) != NULL);
    blocking();
    completions();
    persistent_and_probed();
    communicators();
    newer_calls();
    collectives();
    threads();
    errors();
  }
  if (strcmp(argv[1], "volleys") == 0) volleys(atoi(argv[2]), atoi(argv[3]));
  if (strcmp(argv[1], "stuck") == 0) stuck();
  MPI_Finalize();
}
