// One call of the program to an MPI function, as a probe sees it.
#pragma once

#include "libmcount/event_log.h"
#include "libmcount/probe_kit/nesting.h"
#include "libmcount/process.h"
#include "libmcount/threads.h"
#include "probes/mpi/runtime/library.h"
#include "trace/mpi/ring.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::mpi {

using protocol::MpiForm;
using protocol::MpiKind;
using protocol::MpiShape;

struct Polling {
  Ticks since = 0, until = 0;  // 0 if the latest call was no failed test.
  Ticks paused = 0;
};
extern constinit thread_local Polling polling;

struct Invocation {
  protocol::MpiFunction function;
  Word* arguments;  // A probe may change them.
  int (*call_library)(const Word* arguments);

  const protocol::MpiCall& spec() const { return function.spec(); }
  Word& operator[](int place) const { return arguments[place]; }
  // The status or the request.
  Word& last() const { return arguments[function.arguments() - 1]; }
  int run() const { return call_library(arguments); }

  // Fills in the record's call and form.
  [[gnu::always_inline]] void log(Ticks time, const MpiRecord& fields,
                                  std::uint8_t flags = 0) const {
    polling.since = 0;
    const ThreadAccess access(as_word(this));
    if (!access) return;
    const MpiRecord record{fields.communicator,
                           fields.request,
                           fields.bytes,
                           fields.kind,
                           function.call,
                           function.form,
                           static_cast<std::uint8_t>(fields.flags | flags),
                           fields.peer,
                           fields.tag};
    protocol::encode_mpi(
        record, time, [&thread = *access](const Record& each) __attribute__((always_inline)) {
          append(thread, each);
        });
  }
};

inline constexpr std::uint8_t kInstant = MpiRecord::kEnters | MpiRecord::kLeaves;

// While one exists, the messages of its thread are the library's own way of serving a call, such as
// ROMIO's inside MPI_File_write_all, and are not recorded.
class InsideLibrary : NestingGuard {
 public:
  InsideLibrary() : NestingGuard(library_calls, now() ? library_calls.innermost : nullptr) {}

  static bool now() { return library_calls.innermost != nullptr && is_still_inside(); }

 private:
  static bool is_still_inside();

  static inline constinit thread_local Nesting library_calls;
};

// A function can have only one stand-in. So another probe that needs to see the functions of
// protocol::kMpiCalls sets these pointers, once the recorder has planned it for the MPI library.
struct Guests {
  // Runs around this probe's work on a call, and returns observe(call).
  int (*around_call)(const Invocation& call, int (*observe)(const Invocation&)) = nullptr;
  // The stand-in may have waited for the recorder since `entered`.
  void (*after_lookup)(Ticks entered) = nullptr;
  // Runs inside this probe's work on a function of MPI-IO, and must make the call: by `call`, with
  // the address that is bound for `place`.
  Word (*run_file_function)(std::size_t place, Word* arguments,
                            Word (*call)(Word address, const Word* arguments)) = nullptr;
};
inline constinit Guests guests;

// Tests that fail leave no record. One that succeeds counts from the first of an unbroken run.
void note_failed_poll(Ticks begin);
Ticks start_of_polling(Ticks begin);

// What the arguments say of a send or a collective, in bytes.
std::uint64_t amount_of(const Invocation& call);

// Logs the operations, makes the call, and logs its end; or, in the other forms, its request.
// `receives` is whether the blocking form's status tells of the last operation.
int run_operations(const Invocation& call, MpiRecord* operations, int count, bool receives);

// Each of these makes the call and returns its result.
int observe_message(const Invocation& call);
int observe_poll(const Invocation& call);
int observe_start(const Invocation& call);
int observe_cancel(const Invocation& call);
int observe_wait(const Invocation& call);
int observe_inspection(const Invocation& call);
int observe_collective(const Invocation& call);
int observe_constructor(const Invocation& call);
int observe_init(const Invocation& call);
int observe_finalize(const Invocation& call);

// The place of the blocking form of "Send", say, among the functions.
consteval std::size_t place_of(const char* name) {
  std::size_t place = 0, found = 0;
  protocol::for_each_mpi_function([&](protocol::MpiFunction function) {
    int same = 0;
    while (name[same] != 0 && name[same] == function.spec().name[same]) same++;
    if (name[same] == function.spec().name[same] && found == 0) found = place;
    place++;
  });
  return found;
}

}  // namespace mixtrace::runtime::mpi
#pragma GCC visibility pop
