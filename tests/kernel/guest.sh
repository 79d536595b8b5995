#!/bin/busybox sh
# shellcheck shell=dash
# The first process of the guest. It records, and sends /results out of the second serial port.
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin HOME=/tmp
tracing=/sys/kernel/tracing
mkdir -p /proc /sys /dev /tmp /results
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm
mount -t tracefs tracefs $tracing
chmod 777 /tmp /results
cd /results || exit
set -x

# record NAME OPTION... PROGRAM SCENARIO
record() {
  name=$1
  shift
  timeout -s KILL 300 mixtrace record -q -d "$name" -P '^do_' "$@" >"$name.txt" 2>&1 ||
    echo "status $?" >>"$name.txt"
}
as_user() {
  /usr/bin/setpriv --reuid=1000 mixtrace record -q -P '^do_' -d "$@" /app brief >"$1.txt" 2>&1
}
global_settings() (
  cd $tracing && cat current_tracer max_graph_depth set_ftrace_filter set_ftrace_notrace \
    set_ftrace_pid set_event tracing_on trace_clock trace_options && ls instances
)

global_settings >before.txt
mixtrace record -q -d killed -P '^do_' -k /app do_hang >killed.txt 2>&1 &
until [ -s killed.txt ]; do sleep 1; done
kill -KILL $!
wait $!
cat $tracing/instances/mixtrace-*/tracing_on >abandoned.txt
record mixtrace -K 3 -E 'linux:schedule;syscalls:sys_enter_write@kernel' /app brief
record entrances -k /app do_saves
record filtered -K 2 -F vfs_write@kernel -N 'rw_verify_area@kernel;nonesuch@kernel' /app brief
record slow -K 4 -t 10ms /app brief
record flood -k --kernel-buffer 16K --no-libcall /app do_system_call_flood
record greedy -k --kernel-buffer 8G /app brief
as_user forbidden -k
echo 2 >/proc/sys/kernel/perf_event_paranoid
as_user allowed

for number in $(seq 16); do
  mkdir "$tracing/instances/other-$number"
  echo vfs_write >"$tracing/instances/other-$number/set_ftrace_filter"
  echo function_graph >"$tracing/instances/other-$number/current_tracer"
done
record crowded -k /app brief
rmdir $tracing/instances/other-*
global_settings >after.txt

# uftrace uses the global buffer, and finds tracefs only if it is shared, as under systemd.
mount --make-shared $tracing
timeout -s KILL 300 uftrace record -d uftrace -K 2 \
  -E linux:schedule -E syscalls:sys_enter_write@kernel /app-pg brief >uftrace.txt 2>&1
# Debian's 0.13 forgets the tracepoint's format, and then cannot read its own recording.
format=events/syscalls/sys_enter_write/format
if ! grep -q $format uftrace/kernel_header; then
  cat $tracing/$format >/tmp/format
  { echo "TRACEFS: $format: $(wc -c </tmp/format)" && cat /tmp/format; } >>uftrace/kernel_header
fi

stty -F /dev/ttyS1 raw
tar cz . >/dev/ttyS1
poweroff -f
