#include "libmcount/pause.h"

#include "libmcount/event_log.h"
#include "libmcount/filters.h"
#include "libmcount/threads.h"

namespace mixtrace::runtime {

void toggle_tracing_for_program(bool on) {
  if (is_borrower() || !ensure_process()) return;
  const Locked locked(mixtrace_fork_page.process_lock);
  toggle_tracing(on);
  process.is_paused = !on;
  mixtrace_fork_page.epoch = current_epoch() | (on ? 0 : kPaused);
}

void follow_pause_slowly(Thread& thread) {
  thread.is_paused = !thread.is_paused;
  if (process.settings.min_duration != 0) return;  // It holds entries back anyway.
  thread.is_paused ? start_holding(thread) : stop_holding(thread);
}

}  // namespace mixtrace::runtime
