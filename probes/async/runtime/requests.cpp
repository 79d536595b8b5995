#include "probes/async/runtime/requests.h"

#include "libmcount/listeners.h"
#include "probes/async/runtime/log.h"
#include "probes/mpi/runtime/request_array.h"

namespace mixtrace::runtime::async {
namespace {

using mpi::handle_at;
using mpi::Invocation;
using mpi::kSuccess;
using mpi::library;
using mpi::Requests;
using protocol::AsyncBinding;
using protocol::MpiForm;
using protocol::MpiShape;
using Observer = int (*)(const Invocation&);

bool is_programs_call() { return library.ready && !mpi::InsideLibrary::now(); }

AsyncRecord about(AsyncKind kind, const Invocation& call, Word request, Word variable) {
  return {.handle = request,
          .key = variable,
          .call = call.function.call,
          .form = static_cast<std::uint8_t>(call.function.form),
          .kind = kind};
}

void log_request(AsyncRecord record, bool is_persistent, const char* name) {
  record.kind = is_persistent ? AsyncKind::kDefined : AsyncKind::kPosted;
  is_persistent ? log(read_clock(), record, name) : log_start(record, name);
}

// The classes of error that matter here. Each library's ABI fixes its own numbers.
struct ErrorClasses {
  int bad_request, bad_argument, in_status, pending;
};

ErrorClasses error_classes() {
  return library.is_open_mpi ? ErrorClasses{7, 13, 18, 19} : ErrorClasses{19, 12, 17, 18};
}

int class_of(int error) {
  int error_class = error;
  if (error != kSuccess) mpi::call_helper(protocol::MpiHelper::kErrorClass, error, &error_class);
  return error_class;
}

int error_in(Word status) {
  return library.is_open_mpi ? pointer<mpi::OpenMpiStatus>(status)->error
                             : pointer<mpi::MpichStatus>(status)->error;
}

// The text of the class, as MPICH's text of the error itself is a whole backtrace.
[[gnu::noinline]] void log_failure(Ticks time, AsyncRecord record, int error_class) {
  constexpr int kLongestErrorString = 512;
  char text[kLongestErrorString + 1];
  int length = 0;
  bound<int (*)(int, char*, int*)>(binding(AsyncBinding::kMpiErrorString))(error_class, text,
                                                                           &length);
  text[length > 0 && length <= kLongestErrorString ? length : 0] = 0;
  record.outcome = AsyncOutcome::kFailed;
  log(time, record, nullptr, text);
}

void log_end(Ticks time, AsyncRecord record, Word status, int error_class) {
  if (error_class != kSuccess) return log_failure(time, record, error_class);
  if ((mpi::read_status(status).flags & protocol::MpiRecord::kFailed) != 0) {
    record.outcome = AsyncOutcome::kCancelled;
  }
  log(time, record);
}

int follow_wait(const Invocation& call, Observer observe) {
  const MpiShape shape = call.spec().shape;
  const bool ignores_status = call.last() == library.ignored_status;
  const Requests requests(call, shape == MpiShape::kWaitOne, ignores_status);
  if (!requests.usable() || (!ignores_status && call.last() == 0)) return observe(call);
  if (ignores_status) call.last() = requests.statuses();
  const int result = observe(call);

  // A persistent request that fails may keep its handle, so only the error tells of it.
  const ErrorClasses classes = error_classes();
  const int error = class_of(result);
  const bool has_many = shape == MpiShape::kWaitAll || shape == MpiShape::kWaitSome;
  const bool blames_operation = has_many
                                    ? error == classes.in_status
                                    : error != classes.bad_request && error != classes.bad_argument;
  if (error != kSuccess && !blames_operation) return result;
  const bool failed_alone = error != kSuccess && !has_many;
  if (call.spec().polls && shape != MpiShape::kWaitSome && error == kSuccess &&
      *pointer<int>(call[call.spec().arguments - 2]) == 0) {
    return result;
  }

  const mpi::Completed completed = mpi::reported_by(call, requests);
  const Ticks end = read_clock();
  for (int place = 0; place < completed.count && place < requests.count(); place++) {
    const int index = completed.indices != nullptr ? completed.indices[place] : place;
    if (index < 0 || index >= requests.count() || requests.before(index) == library.null_request) {
      continue;
    }
    const Word status = call.last() + Word{library.status_size} * place;
    const int own_error = error == kSuccess || failed_alone ? error : class_of(error_in(status));
    if (own_error == classes.pending) continue;
    log_end(end,
            about(AsyncKind::kFinished, call, requests.before(index), requests.variable(index)),
            status, own_error);
  }
  return result;
}

int follow_inspection(const Invocation& call, Observer observe) {
  mpi::Status own{};
  if (call.last() == library.ignored_status) call.last() = as_word(&own);
  const int result = observe(call);
  const Word request = mpi::as_handle(call[0]);
  if (result == kSuccess && *pointer<int>(call[1]) != 0 && request != library.null_request) {
    log_end(read_clock(), about(AsyncKind::kInspected, call, request, 0), call.last(), kSuccess);
  }
  return result;
}

int follow_start(const Invocation& call, Observer observe) {
  const Requests requests(call, call.spec().shape == MpiShape::kStart, false);
  const int result = observe(call);
  if (result != kSuccess || !requests.usable()) return result;
  for (int index = 0; index < requests.count(); index++) {
    const Word request = requests.after(index);
    if (request != requests.before(index)) {
      log(read_clock(), about(AsyncKind::kReplaced, call, request, requests.before(index)));
    }
    log_start(about(AsyncKind::kActivated, call, request, requests.variable(index)));
  }
  return result;
}

int free_request(Word variable) {
  const auto run = bound<int (*)(Word)>(binding(AsyncBinding::kMpiRequestFree));
  if (variable == 0 || !is_programs_call()) return run(variable);
  // Another thread may have the handle before the call returns.
  const Ticks time = read_clock();
  const Word request = handle_at(variable);
  const int result = run(variable);
  if (result == kSuccess) {
    log(time, {.handle = request, .key = variable, .kind = AsyncKind::kFreed}, "MPI_Request_free");
  }
  return result;
}
MIXTRACE_STAND_IN(binding(AsyncBinding::kMpiRequestFree), free_request);

template <std::size_t kPlace>
struct Starters {
  static constexpr protocol::MpiStarter kSpec = protocol::kMpiStarters[kPlace];
  static constexpr protocol::Binding kBinding = binding(AsyncBinding::kFirstMpiStarter, kPlace);
  static constexpr int kArguments = kSpec.arguments;

  static Word handle(Word* arguments) {
    if (!is_programs_call()) return call_bound<kArguments>(kBinding, arguments);
    const mpi::InsideLibrary inside;
    const Word result = call_bound<kArguments>(kBinding, arguments);
    if (const Word variable = arguments[kArguments - 1]; static_cast<int>(result) == kSuccess) {
      log_request({.handle = handle_at(variable), .key = variable}, kSpec.is_persistent,
                  kSpec.name);
    }
    return result;
  }
};
MIXTRACE_STAND_INS(Starters, protocol::kMpiStarterCount);

int follow_requests(const Invocation& call, Observer observe) {
  if (!is_programs_call()) return observe(call);
  switch (call.spec().shape) {
    case MpiShape::kWaitOne:
    case MpiShape::kWaitAny:
    case MpiShape::kWaitSome:
    case MpiShape::kWaitAll:
      return follow_wait(call, observe);
    case MpiShape::kInspect:
      return follow_inspection(call, observe);
    case MpiShape::kStart:
    case MpiShape::kStartAll:
      return follow_start(call, observe);
    case MpiShape::kCancel:
      if (call[0] != 0) {
        log(read_clock(), about(AsyncKind::kCancelAsked, call, handle_at(call[0]), call[0]));
      }
      return observe(call);
    default:
      break;
  }
  const MpiForm form = call.function.form;
  const int result = observe(call);
  if (result == kSuccess && (form != MpiForm::kBlocking || call.spec().duplicates_later())) {
    log_request(about({}, call, handle_at(call.last()), call.last()), form == MpiForm::kPersistent,
                nullptr);
  }
  return result;
}

void join_mpi_probe(const protocol::BoundAddress& bound) {
  if (bound.binding != binding(AsyncBinding::kMpiErrorString)) return;
  mpi::guests.around_call = follow_requests;
  mpi::guests.after_lookup = log_pause;
}
MIXTRACE_LISTENER(.binding_supplied = join_mpi_probe);

}  // namespace

void note_mpi_request(const char* name, Word variable) {
  if (address_of(binding(AsyncBinding::kMpiErrorString)) == 0 || !is_programs_call()) return;
  log_request({.handle = handle_at(variable), .key = variable}, false, name);
}

}  // namespace mixtrace::runtime::async
