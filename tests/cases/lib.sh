# Common code for the acceptance cases. Sourced by every */check; see README.md.
# shellcheck shell=bash

set -u
HERE=$(cd "$(dirname "$0")" && pwd)

skip() { echo "SKIP: $*"; exit 77; }
fail() { echo "FAIL: $*"; exit 1; }

[ -n "${TRACER:-}" ] || fail "set TRACER to the tracer's executable"
TRACER=$(command -v "$TRACER") || fail "TRACER is not an executable"
case $TRACER in /*) ;; *) TRACER=$PWD/$TRACER ;; esac
export TRACER

# Restart in a mount namespace with an empty /dev/shm where the system allows it:
# leftovers are then certainly ours, and they vanish with the check.
if [ -z "${CASE_PRIVATE_MOUNTS:-}" ]; then
  for flags in -m -Urm; do
    if unshare $flags mount -t tmpfs case /dev/shm 2>/dev/null; then
      CASE_PRIVATE_MOUNTS=yes exec unshare $flags \
        bash -c 'mount -t tmpfs -o size=2g case /dev/shm && exec "$@"' - "$HERE/check" "$@"
    fi
  done
  CASE_PRIVATE_MOUNTS=no
fi

: "${CC:=gcc}" "${CXX:=g++}" "${CASE_TIMEOUT:=8}"
export LC_ALL=C PYTHONDONTWRITEBYTECODE=1 DEBUGINFOD_URLS=
ulimit -c 0
ulimit -f 1000000 # a runaway trace stops at 1 GB per file
WORK=$(cd "$(mktemp -d)" && pwd -P)
trap '[ -n "${CASE_KEEP:-}" ] && echo "kept $WORK" >&2 || rm -rf "$WORK"' EXIT
ONLY=("$@") FAILED=() RAN=0 SERIAL=0

# ---------------------------------------------------------------- prerequisites

need() { local t; for t; do command -v "$t" >/dev/null || skip "$t is missing"; done; }
need_cpu() { grep -qw "$1" /proc/cpuinfo || skip "this CPU has no $1"; }
need_x86_64() { [ "$(uname -m)" = x86_64 ] || skip "x86-64 only"; }
on_x86_64() { need_x86_64 && "$@"; }
need_mounts() { [ "$CASE_PRIVATE_MOUNTS" = yes ] || skip "cannot make a mount namespace"; }
need_flags() { # an empty C++ program builds with these flags
  echo 'int main() {}' | $CXX -x c++ - "$@" -o "$WORK/probe" 2>/dev/null || skip "cannot build with $*"
}
need_mpi() { # Open MPI, kept to this host and to loopback
  need mpirun pkg-config
  pkg-config --exists ompi-c || skip "Open MPI development files are missing"
  # shellcheck disable=SC2034 # The checks use it.
  MPI_FLAGS="-DOMPI_SKIP_MPICXX $(pkg-config --cflags --libs ompi-c)"
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
    OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated \
    OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_btl_vader_single_copy_mechanism=none \
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_orte_tmpdir_base=$WORK
}
need_python() { # the system's python3 (or the one in $PYTHON_BIN_DIR) comes first on PATH
  PATH=${PYTHON_BIN_DIR:-$(getconf PATH)}:$PATH
  need python3
}

# --------------------------------------------------------------------- variants

# variant LABEL COMMAND...: runs COMMAND in a subshell and in a directory of its own.
# A failure ends that variant only. `check LABEL...` runs just the variants named, and
# those in $CASE_EXCEPT are left out.
variant() {
  local label=$1 dir=$WORK/v$((++SERIAL)) rc last
  shift
  if [ ${#ONLY[@]} -gt 0 ] && [[ " ${ONLY[*]} " != *" $label "* ]]; then return; fi
  if [[ " ${CASE_EXCEPT:-} " == *" $label "* ]]; then return; fi
  mkdir "$dir"
  ls -A /dev/shm >"$dir.shm"
  (cd "$dir" && VDIR=$dir && "$@") >"$dir.log" 2>&1
  rc=$?
  VDIR=$dir end_strays
  last=$(tail -n 1 "$dir.log")
  case $rc in
    0) RAN=$((RAN + 1)); echo "  ok    $label" ;;
    77) echo "  skip  $label: ${last#SKIP: }" ;;
    *) RAN=$((RAN + 1)); FAILED+=("[$label] ${last#FAIL: }")
       echo "  FAIL  $label: ${last#FAIL: }"
       head -n -1 "$dir.log" | cut -c1-200 | sed 's/^/          /' ;;
  esac
}

finish() {
  [ ${#FAILED[@]} -eq 0 ] || fail "${#FAILED[@]} of $RAN variants, first ${FAILED[0]}"
  [ $RAN -gt 0 ] || skip "no variant could run"
  echo "PASS: $RAN variants"
  exit 0
}

# --------------------------------------------------------- building and running

build() { "$@" || fail "case is broken: could not build: $*"; }

limited() { timeout -k 1 "$CASE_TIMEOUT" "$@" </dev/null; }

# native COMMAND...: the reference run. It must exit with $NATIVE_RC (default 0).
native() {
  { timeout -k 1 "$CASE_TIMEOUT" "$@" </dev/null >native.out 2>native.err; } 2>/dev/null
  native_rc=$?
  [ $native_rc -eq "${NATIVE_RC:-0}" ] || fail "case is broken: untraced run exited with $native_rc"
}

# traced OPTIONS... COMMAND...: the same under `record`, into $DATA.
DATA=trace.data
traced() { traced_command "$TRACER" record -d "$DATA" "$@"; }
traced_command() { # for a command line that has `record` somewhere inside it
  local start=$SECONDS
  { timeout -k 1 "$CASE_TIMEOUT" "$@" </dev/null >traced.out 2>traced.err; } 2>/dev/null
  traced_rc=$?
  if [ $traced_rc -ge 124 ] && [ $((SECONDS - start)) -ge "$CASE_TIMEOUT" ]; then
    fail "record hung (no end after $CASE_TIMEOUT s)"
  fi
  rm -f "$DATA.counts" "$DATA.edges"
}

# analyse SUBCOMMAND OPTIONS...: output goes to $DATA.SUBCOMMAND
analyse() {
  local cmd=$1
  shift
  # shellcheck disable=SC2086
  limited "$TRACER" "$cmd" -d "$DATA" ${ANALYSE_OPTIONS:-} "$@" >"$DATA.$cmd" 2>"$DATA.$cmd.err" ||
    fail "$cmd exited with $?: $(grep -m1 . "$DATA.$cmd.err" | cut -c1-120)"
}

await() { # await SECONDS COMMAND...: polls until COMMAND succeeds
  local n=$(($1 * 20))
  shift
  until "$@"; do [ $((n -= 1)) -gt 0 ] || return 1; sleep 0.05; done
}

# ------------------------------------------------------------------- assertions

why() { { grep -a -m1 -E 'terminated by|ERROR' traced.err || grep -a -m1 . traced.err; } | cut -c1-120; }

# Same stdout, and success or failure alike. The exact code is the business of exit-status.
expect_same() {
  if [ $((native_rc == 0)) -ne $((traced_rc == 0)) ]; then
    head -n 6 traced.err
    fail "exit status $traced_rc, untraced $native_rc: $(why)"
  fi
  if ! cmp -s native.out traced.out; then
    diff native.out traced.out | head -n 8
    fail "stdout differs from the untraced run"
  fi
}

# $DATA.counts: "CALLS<tab>NAME" for every line of `report`.
load_counts() {
  [ ! -e "$DATA.counts" ] || return 0
  analyse report
  sed -nE 's/^( *[0-9]+\.[0-9]+ +(ns|us|ms|s|m|h))* +([0-9]+) +([^ ].*)$/\3\t\4/p' "$DATA.report" >"$DATA.counts"
}
calls() { awk -F'\t' -v f="$1" '$2 == f { n += $1 } END { print n + 0 }' "$DATA.counts"; }

expect_calls() { # expect_calls NAME COUNT [NAME COUNT]...
  load_counts
  while [ $# -gt 0 ]; do
    [ "$(calls "$1")" -eq "$2" ] || fail "report has $(calls "$1") calls of $1, expected $2"
    shift 2
  done
}

# $DATA.edges: "TID<tab>PARENT<tab>CHILD" for every call in `replay`, from its indentation.
load_edges() {
  [ ! -e "$DATA.edges" ] || return 0
  analyse replay
  awk 'match($0, /\[ *[0-9]+\] \| /) {
         tid = substr($0, RSTART, RLENGTH); gsub(/[^0-9]/, "", tid)
         s = substr($0, RSTART + RLENGTH); match(s, /^ */); depth = RLENGTH / 2
         s = substr(s, RLENGTH + 1)
         if (s ~ /^(\}|\/\*)/) next
         sub(/(;| \{)( \/\*.*)?$/, "", s); if (s !~ /operator\(\)$/) sub(/\(\)$/, "", s)
         open[tid, depth] = s
         print tid "\t" (depth ? open[tid, depth - 1] : "") "\t" s
       }' "$DATA.replay" >"$DATA.edges"
}
edges() { awk -F'\t' -v p="$1" -v c="$2" '$2 == p && $3 == c { n++ } END { print n + 0 }' "$DATA.edges"; }

expect_under() { # expect_under PARENT CHILD COUNT [PARENT CHILD COUNT]...: direct calls
  load_edges
  while [ $# -gt 0 ]; do
    [ "$(edges "$1" "$2")" -eq "$3" ] || fail "replay has $2 directly under $1 $(edges "$1" "$2") times, expected $3"
    shift 3
  done
}

expect_tasks() { # expect_tasks NAME COUNT: NAME was called in that many threads or processes
  load_edges
  local n
  n=$(awk -F'\t' -v f="$1" '$3 == f && !seen[$1]++ { n++ } END { print n + 0 }' "$DATA.edges")
  [ "$n" -eq "$2" ] || fail "$1 ran in $n tasks, expected $2"
}

# The tracer wrote something of its own to stderr (that matches the pattern, if one is given).
warned() { grep -avxFf native.err traced.err | grep -aqiE "${1:-[a-z]}"; }

# Processes whose executable or working directory is inside the variant's directory.
find_strays() {
  local back=$PWD self=$BASHPID
  cd /
  find /proc/[0-9]*/cwd /proc/[0-9]*/exe -maxdepth 0 \( -lname "$VDIR" -o -lname "$VDIR/*" \) \
    >"$VDIR.links" 2>/dev/null
  STRAYS=$(cut -d/ -f3 "$VDIR.links" | sort -u | grep -vx "$self")
  cd "$back" || return
}
no_strays() { find_strays; [ -z "$STRAYS" ]; }
# shellcheck disable=SC2086
end_strays() { no_strays || kill -KILL $STRAYS 2>/dev/null; }

expect_no_process() {
  await 3 no_strays && return
  fail "process left behind: $(for p in $STRAYS; do cut -d' ' -f2,3 "/proc/$p/stat"; done | xargs)"
}

expect_clean() {
  expect_no_process
  local left
  # shellcheck disable=SC2010 # The earlier list was made by ls too.
  left=$(ls -A /dev/shm | grep -vxFf "$VDIR.shm")
  # On a shared /dev/shm, other programs come and go: look at the tracer's own name only.
  [ "$CASE_PRIVATE_MOUNTS" = yes ] || left=$(grep -F "$(basename "$TRACER")" <<<"$left")
  [ -z "$left" ] || fail "$(wc -l <<<"$left") files left in /dev/shm, such as $(head -n 1 <<<"$left")"
}

# transparent "RECORD OPTIONS" COMMAND...: both runs, same behaviour, nothing left behind.
transparent() {
  local options=$1
  shift
  native "$@"
  set -f
  # shellcheck disable=SC2086
  traced $options "$@"
  set +f
  expect_same
  expect_clean
}

# expect_rows "REPORT OPTIONS" PYTHON: the statements see `rows`, the report in JSON, and fail by assert.
expect_rows() {
  # shellcheck disable=SC2086
  analyse report --format=json $1
  PATH=$(getconf PATH) python3 -c "import json; rows = json.load(open('$DATA.report')); $2" 2>verdict ||
    fail "$(tail -n 1 verdict | sed 's/^AssertionError: //')"
}
