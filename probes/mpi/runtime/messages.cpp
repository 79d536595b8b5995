// Point-to-point calls, and the waits and tests that complete requests.
#include "probes/mpi/runtime/invocation.h"
#include "probes/mpi/runtime/request_array.h"

namespace mixtrace::runtime::mpi {
namespace {

MpiRecord describe_receive(const Invocation& call, int source) {
  return {.communicator = as_handle(call[call.spec().communicator]),
          .kind = MpiKind::kReceive,
          .peer = as_peer(call[source]),
          .tag = static_cast<int>(call[source + 1])};
}

Completed completed_by(const Invocation& call, const Requests& requests, int result) {
  const MpiShape shape = call.spec().shape;
  if (result != kSuccess) {
    // Only freed handles can be trusted, and an error in the arguments frees none.
    bool any_freed = false;
    for (int index = 0; index < requests.count(); index++) {
      any_freed |= requests.before(index) != requests.after(index);
    }
    if (!any_freed) return {};
  } else if (call.spec().polls && shape != MpiShape::kWaitSome &&
             *pointer<int>(call[call.spec().arguments - 2]) == 0) {
    return {};
  }
  return reported_by(call, requests);
}

}  // namespace

int run_operations(const Invocation& call, MpiRecord* operations, int count, bool receives) {
  const Ticks begin = read_clock();
  if (call.function.form != MpiForm::kBlocking) {
    const int result = call.run();
    const bool starts = call.function.form == MpiForm::kImmediate;
    for (int index = 0; index < count && result == kSuccess; index++) {
      const bool is_last = index == count - 1;
      if (is_last) operations[index].request = handle_at(call.last());
      const int flags = (index == 0 ? MpiRecord::kEnters : 0) | (is_last ? MpiRecord::kLeaves : 0);
      call.log(begin, operations[index], starts ? flags : 0);
    }
    return result;
  }

  // Logged first, so that the trace of a deadlock says what each rank was waiting for.
  for (int index = 0; index < count; index++) {
    call.log(begin, operations[index], index == 0 ? MpiRecord::kEnters : 0);
  }
  Status own{};
  if (receives && call.last() == library.ignored_status) call.last() = as_word(&own);
  const int result = call.run();
  const Ticks end = read_clock();
  MpiRecord outcome;
  if (result != kSuccess && !(receives && is_truncation(result))) {
    outcome.flags = MpiRecord::kFailed;
  } else if (receives && call.last() != 0) {
    outcome = read_status(call.last());
    outcome.flags = 0;  // A blocking call cannot be cancelled.
  }
  call.log(end, outcome, MpiRecord::kLeaves);
  return result;
}

int observe_message(const Invocation& call) {
  const protocol::MpiCall& spec = call.spec();
  if (spec.shape != MpiShape::kSend && spec.shape != MpiShape::kExchange) {
    MpiRecord receive = describe_receive(call, spec.peer);
    return run_operations(call, &receive, 1, true);
  }
  MpiRecord send{.communicator = as_handle(call[spec.communicator]),
                 .bytes = amount_of(call),
                 .kind = MpiKind::kSend,
                 .peer = as_peer(call[spec.peer]),
                 .tag = static_cast<int>(call[spec.tag])};
  if (spec.shape == MpiShape::kSend) return run_operations(call, &send, 1, false);
  MpiRecord both[] = {send, describe_receive(call, spec.result)};
  const InsideLibrary inside;  // Open MPI's MPI_Sendrecv_replace calls MPI_Sendrecv.
  return run_operations(call, both, 2, true);
}

int observe_poll(const Invocation& call) {
  constexpr int kFlag = 3;
  Status own{};
  if (call.last() == library.ignored_status) call.last() = as_word(&own);
  const Ticks begin = read_clock();
  const int result = call.run();
  if (result != kSuccess || *pointer<int>(call[kFlag]) == 0) {
    note_failed_poll(begin);
    return result;
  }
  MpiRecord outcome = read_status(call.last());
  outcome.flags = MpiRecord::kLeaves;
  call.log(start_of_polling(begin), describe_receive(call, call.spec().peer), MpiRecord::kEnters);
  call.log(read_clock(), outcome);
  return result;
}

int observe_start(const Invocation& call) {
  const Requests requests(call, call.spec().shape == MpiShape::kStart, false);
  const Ticks begin = read_clock();
  const int result = call.run();
  if (result != kSuccess || !requests.usable()) return result;
  for (int index = 0; index < requests.count(); index++) {
    MpiRecord record{.request = requests.after(index), .kind = MpiKind::kActivate};
    if (record.request != requests.before(index)) record.communicator = requests.before(index);
    if (index == 0) record.flags |= MpiRecord::kEnters;
    if (index == requests.count() - 1) record.flags |= MpiRecord::kLeaves;
    call.log(begin, record);
  }
  return result;
}

int observe_cancel(const Invocation& call) {
  if (call[0] != 0) {
    call.log(read_clock(), {.request = handle_at(call[0]), .kind = MpiKind::kCancel}, kInstant);
  }
  return call.run();
}

int observe_wait(const Invocation& call) {
  const bool ignores_status = call.last() == library.ignored_status;
  const Requests requests(call, call.spec().shape == MpiShape::kWaitOne, ignores_status);
  if (!requests.usable() || (!ignores_status && call.last() == 0)) return call.run();
  if (ignores_status) call.last() = requests.statuses();

  const bool polls = call.spec().polls;
  const Ticks begin = read_clock();
  if (!polls) call.log(begin, {}, MpiRecord::kEnters);
  const int result = call.run();
  const Completed completed = completed_by(call, requests, result);
  const Ticks end = polls && completed.count <= 0 ? 0 : read_clock();

  bool entered = !polls;
  for (int place = 0; place < completed.count && place < requests.count(); place++) {
    const int index = completed.indices != nullptr ? completed.indices[place] : place;
    if (index < 0 || index >= requests.count() || requests.before(index) == library.null_request ||
        (result != kSuccess && requests.before(index) == requests.after(index))) {
      continue;
    }
    if (!entered) call.log(start_of_polling(begin), {}, MpiRecord::kEnters);
    entered = true;
    MpiRecord record = read_status(call.last() + Word{library.status_size} * place);
    record.request = requests.before(index);
    call.log(end, record);
  }
  if (entered) {
    call.log(end, {}, MpiRecord::kLeaves);
  } else {
    note_failed_poll(begin);
  }
  return result;
}

// A later wait logs the completion again, which is then that of a request that is not active.
int observe_inspection(const Invocation& call) {
  const Word request = as_handle(call[0]);
  Status own{};
  if (call.last() == library.ignored_status) call.last() = as_word(&own);
  const Ticks begin = read_clock();
  const int result = call.run();
  if (result != kSuccess || *pointer<int>(call[1]) == 0 || request == library.null_request) {
    note_failed_poll(begin);
    return result;
  }
  const Ticks end = read_clock();
  MpiRecord outcome = read_status(call.last());
  outcome.request = request;
  call.log(start_of_polling(begin), {}, MpiRecord::kEnters);
  call.log(end, outcome);
  call.log(end, {}, MpiRecord::kLeaves);
  return result;
}

}  // namespace mixtrace::runtime::mpi
