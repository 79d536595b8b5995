/* The least that a sampler can cost: a library to preload, which has the main thread sent a signal
 * after each BARE_TIMER_NANOS of its CPU time, and does nothing with it. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void on_tick(int signal) { (void)signal; }

__attribute__((constructor)) static void start_timer(void) {
  const char* const period = getenv("BARE_TIMER_NANOS");
  if (period == NULL) return;
  const struct perf_event_attr clock = {.size = sizeof clock,
                                        .type = PERF_TYPE_SOFTWARE,
                                        .config = PERF_COUNT_SW_TASK_CLOCK,
                                        .sample_period = strtoull(period, NULL, 10),
                                        .exclude_kernel = 1};
  const struct sigaction action = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
  const struct f_owner_ex owner = {F_OWNER_TID, gettid()};
  const int event = (int)syscall(SYS_perf_event_open, &clock, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (event < 0 || sigaction(SIGURG, &action, NULL) != 0 || fcntl(event, F_SETSIG, SIGURG) != 0 ||
      fcntl(event, F_SETOWN_EX, &owner) != 0 || fcntl(event, F_SETFL, O_ASYNC) != 0) {
    perror("the bare timer cannot start");
    _exit(1);
  }
}
