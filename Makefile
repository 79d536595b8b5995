# A thin front for CMake.
#
#   make        build/bin/mixtrace, and its alias build/bin/uftrace
#   make demo   trace a small example, and print its report
#   make check  unit and end-to-end tests                  ARGS go to pytest
#   make bench  cost against native runs and against PEER  ARGS=--help lists the choices
#   make soak   packaged programs, traced and untraced     likewise
#   make fuzz   each fuzzer, for FUZZ_SECONDS
#   make lint   formatting and static checks
#   make check-kernel  kernel tracing, in Debian's kernel under qemu
#   make check-aarch64  a cross build, tested under qemu   ARGS=--wide takes much longer
#   make clean
#
#   make install, make uninstall   take PREFIX and DESTDIR; ALIAS=yes or no decides on `uftrace`
#   make deb                       a Debian package, in build/
#   make dist                      a source archive of the last commit, in build/
#   make distcheck                 builds, installs and runs that    ARGS go to configure
#   make fresh-root                the README's commands in a new Debian root; needs root

# Where the user typed make.
ORIGIN = $(CURDIR)
BUILD ?= $(ORIGIN)/build
# Not from the environment, where other programs use these names. Empty means configure's choice.
PREFIX = $(prefix)
ALIAS = auto
JOBS ?= $(shell nproc)
PEER ?= /usr/bin/uftrace
FUZZ_SECONDS ?= 60
# The system's Python sees the system's packages, which the first one on PATH may not.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)

export MIXTRACE_BUILD := $(BUILD)
export PYTHONDONTWRITEBYTECODE := 1

# Without our own MAKEFLAGS, a make that CMake starts takes its job count from JOBS.
build = MAKEFLAGS=--no-print-directory cmake --build "$(1)" --parallel $(JOBS) --target

.PHONY: all demo check check-kernel check-aarch64 bench soak fuzz lint clean configured
.PHONY: install uninstall deb dist distcheck fresh-root
.NOTPARALLEL:

all: configured
	@$(call build,$(BUILD)) all

configured:
	@[ -e "$(BUILD)/cmake_install.cmake" ] && [ -e "$(BUILD)/CMakeCache.txt" ] || \
	  cmake -S . -B "$(BUILD)" --log-level=WARNING

demo: configured
	@$(call build,$(BUILD)) all heat
	cd "$(BUILD)/examples" && ../bin/mixtrace record -P. -t 1ms ./heat
	cd "$(BUILD)/examples" && ../bin/mixtrace report --no-pager

check: configured
	@$(call build,$(BUILD)) workloads all unit_tests heat
	ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure --no-tests=error
	$(PYTHON) -m pytest --numprocesses $(JOBS) $(ARGS)

check-kernel: all
	$(PYTHON) -m pytest tests/kernel $(ARGS)

check-aarch64:
	@tests/aarch64/check "$(BUILD)/aarch64" $(JOBS) $(ARGS)

bench: configured
	@$(call build,$(BUILD)) all bench_workloads
	$(PYTHON) -m bench.run --peer "$(PEER)" $(ARGS)

soak: configured
	@$(call build,$(BUILD)) all soak_workloads
	$(PYTHON) -m bench.soak $(ARGS)

fuzz:
	@CC=clang CXX=clang++ cmake -S . -B "$(BUILD)/fuzz" --log-level=WARNING \
	  -DMIXTRACE_FUZZ=ON -DMIXTRACE_SANITIZE=address,undefined
	@$(call build,$(BUILD)/fuzz) fuzzers
	@tests/run-fuzzers "$(BUILD)/fuzz" $(FUZZ_SECONDS)

lint: configured
	@.ci/lint "$(BUILD)" $(JOBS)

install: all
uninstall: configured
install uninstall:
	@cd "$(ORIGIN)" && DESTDIR="$(DESTDIR)" MIXTRACE_ALIAS="$(ALIAS)" \
	  "$(CURDIR)/packaging/install" $@ "$(BUILD)" "$(PREFIX)"

deb: all
	@packaging/deb "$(BUILD)"

dist:
	@packaging/dist "$(BUILD)"

distcheck: dist
	@packaging/distcheck "$(BUILD)" $(ARGS)

fresh-root:
	@packaging/fresh-root "$(BUILD)/fresh-root" $(ARGS)

clean: configured
	@$(call build,$(BUILD)) clean
	rm -rf "$(BUILD)/fuzz" "$(BUILD)/lint" "$(BUILD)/asan" "$(BUILD)/tsan" "$(BUILD)/aarch64"
	rm -rf "$(BUILD)"/examples/uftrace.data*
