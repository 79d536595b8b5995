// HDF5's event sets, from 1.13 on. Each set gets our two callbacks when it is created. A set has
// room for one of either kind, so those of the program are kept here, and ours call them.
//
// A completion callback makes HDF5 ask the connector for the operation's execution time or error
// stack. Where the program has no such callback, it must not notice: a connector may refuse the
// first question, which fails H5ESwait, or part with its stack, which H5ESget_err_info then lacks.
// So the first is not passed on, and the answer to the second is kept for the program.
//
// Calling HDF5 is safe here: all of this runs where the program has called it.
#include "libmcount/bindings.h"
#include "probes/async/runtime/log.h"
#include "probes/async/runtime/registry.h"
#include "probes/mpi/runtime/invocation.h"

namespace mixtrace::runtime::async {
namespace {

using protocol::AsyncBinding;

// These are fixed by HDF5's ABI.
using Id = std::int64_t;
constexpr Id kInvalidId = -1;
constexpr Id kThreadErrorStack = 0;
constexpr int kInnermostFirst = 0;
enum class Status : int { kInProgress, kSucceeded, kCancelled, kFailed };

struct OperationInfo {  // The beginning of H5ES_op_info_t.
  const char* name;
  const char* arguments;
  const char* file;
  const char* function;
  unsigned line;
  std::uint64_t counter;
};

struct ErrorInfo {  // H5E_error2_t.
  Id error_class, major, minor;
  unsigned line;
  const char* function;
  const char* file;
  const char* description;
};

struct Question {  // The beginning of H5VL_request_specific_args_t.
  enum : int { kErrorStack, kExecutionTime } type;
  Id error_stack;
};

using InsertCallback = int (*)(const OperationInfo*, void*);
using CompleteCallback = int (*)(const OperationInfo*, Status, Id, void*);

template <typename Function>
struct Callback {
  Function function = nullptr;
  void* context = nullptr;
};

struct EventSet {
  Id id = 0;
  Callback<InsertCallback> on_insert;
  Callback<CompleteCallback> on_complete;
};

// The H5ESwait or H5EScancel that a thread is in.
struct Wait {
  const EventSet* set = nullptr;
  const char* name = nullptr;
  Ticks begin = 0;
  bool logged = false;
  Id kept_errors = kInvalidId;  // Of the operation that is completing.
};

constinit Registry<EventSet> event_sets;
constinit Registry<Id> kept_error_stacks;  // By HDF5's request object.
constinit thread_local Wait current_wait;

template <typename Result = int, typename... Arguments>
Result call(AsyncBinding function, Arguments... arguments) {
  return bound<Result (*)(Arguments...)>(binding(function))(arguments...);
}

AsyncRecord about(AsyncKind kind, Id set, std::uint64_t counter = 0) {
  return {.handle = static_cast<std::uint64_t>(set), .key = counter, .kind = kind};
}

// A poll that finds nothing leaves no record, and one that does counts from the first of its run.
void log_wait_once() {
  if (current_wait.set == nullptr || current_wait.logged) return;
  current_wait.logged = true;
  log(mpi::start_of_polling(current_wait.begin),
      about(AsyncKind::kWaitBegins, current_wait.set->id));
  mpi::polling.since = 0;
}

// The innermost error is the cause. The text lasts as long as the stack.
const char* cause_in(Id errors) {
  const char* cause = nullptr;
  if (errors <= 0) return cause;
  int (*const visit)(unsigned, const ErrorInfo*, void*) = [](unsigned, const ErrorInfo* error,
                                                             void* result) {
    auto& found = *static_cast<const char**>(result);
    if (found == nullptr) found = error->description;
    return 0;
  };
  call(AsyncBinding::kWalkErrors, errors, kInnermostFirst, visit, static_cast<void*>(&cause));
  return cause;
}

int on_insert(const OperationInfo* operation, void* context) {
  const EventSet& set = *static_cast<EventSet*>(context);
  AsyncRecord record = about(AsyncKind::kInserted, set.id, operation->counter);
  record.line = operation->line;
  log_insertion(record, operation->name, operation->file, operation->function);
  if (set.on_insert.function == nullptr) return 0;
  const int result = set.on_insert.function(operation, set.on_insert.context);
  if (result < 0) {  // HDF5 takes it out of the set again.
    record.kind = AsyncKind::kCompleted;
    record.outcome = AsyncOutcome::kFailed;
    log(read_clock(), record, operation->name, "the program's insert callback refused it");
  }
  return result;
}

int on_complete(const OperationInfo* operation, Status status, Id errors, void* context) {
  const EventSet& set = *static_cast<EventSet*>(context);
  AsyncRecord record = about(AsyncKind::kCompleted, set.id, operation->counter);
  const char* error = nullptr;
  if (status == Status::kFailed) {
    record.outcome = AsyncOutcome::kFailed;
    error = cause_in(errors > 0 ? errors : current_wait.kept_errors);
    current_wait.kept_errors = kInvalidId;
  } else if (status == Status::kCancelled) {
    record.outcome = AsyncOutcome::kCancelled;
  }
  log_wait_once();
  log(read_clock(), record, current_wait.name, error);
  if (set.on_complete.function == nullptr) return 0;
  return set.on_complete.function(operation, status, errors, set.on_complete.context);
}

int ask_connector(const void* request, Question* question) {
  const bool is_ours =
      current_wait.set != nullptr && current_wait.set->on_complete.function == nullptr;
  if (is_ours && question->type == Question::kExecutionTime) return 0;
  if (question->type != Question::kErrorStack) {
    return call(AsyncBinding::kRequestSpecific, request, question);
  }
  if (auto* const kept = kept_error_stacks.find(as_word(request)); kept != nullptr && !is_ours) {
    question->error_stack = kept->value;
    kept->remove();
    return 0;
  }
  const int result = call(AsyncBinding::kRequestSpecific, request, question);
  if (!is_ours) return result;
  if (result < 0) {
    call(AsyncBinding::kClearErrors, kThreadErrorStack);
    question->error_stack = kInvalidId;
  } else if (question->error_stack > 0 &&
             kept_error_stacks.add(as_word(request), question->error_stack) != nullptr) {
    current_wait.kept_errors = question->error_stack;
    question->error_stack = kInvalidId;  // Or HDF5 would release it.
  }
  return 0;
}

int free_request(const void* request) {
  if (auto* const kept = kept_error_stacks.find(as_word(request))) {
    call(AsyncBinding::kReleaseId, kept->value);
    kept->remove();
  }
  return call(AsyncBinding::kRequestFree, request);
}

Id create_set() {
  const Id id = call<Id>(AsyncBinding::kSetCreate);
  auto* const entry = id > 0 ? event_sets.add(id, {.id = id}) : nullptr;
  if (entry == nullptr) return id;
  call(AsyncBinding::kRegisterInsert, id, on_insert, static_cast<void*>(&entry->value));
  call(AsyncBinding::kRegisterComplete, id, on_complete, static_cast<void*>(&entry->value));
  log(read_clock(), about(AsyncKind::kSetCreated, id));
  return id;
}

int close_set(Id id) {
  auto* const entry = event_sets.find(id);
  const int result = call(AsyncBinding::kSetClose, id);
  if (entry == nullptr) return result;
  log(read_clock(), about(AsyncKind::kSetClosed, id), "H5ESclose");
  // It lives on if the program has taken another reference.
  if (result >= 0 && call(AsyncBinding::kIsValid, id) == 0) entry->remove();
  return result;
}

template <typename Run>
int wait_in(Id id, const char* name, bool polls, Run run) {
  const auto* const entry = event_sets.find(id);
  if (entry == nullptr) return run();
  const Wait outer = current_wait;  // A callback may wait for another set.
  current_wait = {.set = &entry->value, .name = name, .begin = read_clock()};
  // Logged first, so that the trace of a hang says where the time went.
  if (!polls) log_wait_once();
  const int result = run();
  if (current_wait.logged) {
    log(read_clock(), about(AsyncKind::kWaitEnds, id));
  } else {
    mpi::note_failed_poll(current_wait.begin);
  }
  current_wait = outer;
  return result;
}

int wait_for_set(Id id, std::uint64_t timeout, void* in_progress, void* failed) {
  return wait_in(id, "H5ESwait", timeout == 0,
                 [&] { return call(AsyncBinding::kSetWait, id, timeout, in_progress, failed); });
}

int cancel_set(Id id, void* not_cancelled, void* failed) {
  return wait_in(id, "H5EScancel", false,
                 [&] { return call(AsyncBinding::kSetCancel, id, not_cancelled, failed); });
}

// HDF5 is still called, for its checks and its handling of the error stack.
template <typename Function>
int chain(AsyncBinding registrar, Function ours, Callback<Function> EventSet::*place, Id id,
          Callback<Function> theirs) {
  auto* const entry = theirs.function != nullptr ? event_sets.find(id) : nullptr;
  if (entry == nullptr) return call(registrar, id, theirs.function, theirs.context);
  const int result = call(registrar, id, ours, static_cast<void*>(&entry->value));
  if (result >= 0) entry->value.*place = theirs;
  return result;
}

int register_insert(Id id, InsertCallback function, void* context) {
  return chain(AsyncBinding::kRegisterInsert, on_insert, &EventSet::on_insert, id,
               {function, context});
}

int register_complete(Id id, CompleteCallback function, void* context) {
  return chain(AsyncBinding::kRegisterComplete, on_complete, &EventSet::on_complete, id,
               {function, context});
}

MIXTRACE_STAND_IN(binding(AsyncBinding::kRequestSpecific), ask_connector);
MIXTRACE_STAND_IN(binding(AsyncBinding::kRequestFree), free_request);
MIXTRACE_STAND_IN(binding(AsyncBinding::kSetCreate), create_set);
MIXTRACE_STAND_IN(binding(AsyncBinding::kSetClose), close_set);
MIXTRACE_STAND_IN(binding(AsyncBinding::kSetWait), wait_for_set);
MIXTRACE_STAND_IN(binding(AsyncBinding::kSetCancel), cancel_set);
MIXTRACE_STAND_IN(binding(AsyncBinding::kRegisterInsert), register_insert);
MIXTRACE_STAND_IN(binding(AsyncBinding::kRegisterComplete), register_complete);

}  // namespace
}  // namespace mixtrace::runtime::async
