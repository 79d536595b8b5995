"""What docs/uftrace.md promises, where no other test's topic covers it."""

import json
import os

import pytest


def test_path_wins_over_the_working_directory(box):
    (box.path / "bin").mkdir()
    source = '#include <stdio.h>\nint main(void) {{ puts("{}"); }}'
    box.compile(source.format("on the path"), name="bin/tool")
    box.compile(source.format("here"), name="tool")
    env = {"PATH": f"{box.path}/bin:{os.environ['PATH']}"}
    assert box.record("-P.", "tool", env=env).run.ok().stdout == "on the path\n"
    assert box.record("-P.", "./tool", env=env).run.ok().stdout == "here\n"
    assert box.record("-P.", "tool").run.ok().stdout == "here\n"


@pytest.mark.parametrize("flags", ["", "-pg", "-finstrument-functions"])
@pytest.mark.parametrize("size", ["-Z 200", "-T main@size=200"])
def test_a_function_that_is_too_small_uses_no_depth(box, flags, size):
    source = """#define LARGE __asm__(".rept 256; nop; .endr")
        void deep(void) { LARGE; }
        void large(void) { LARGE; deep(); }
        void small(void) { large(); }
        int main(void) { LARGE; small(); }"""
    trace = box.record(f"-P. --no-libcall -D 2 {size}", box.compile(source, flags))
    assert trace.tree() == "main{large}"


def test_quotes_in_the_command_line(box, call_tree):
    trace = box.record("-P.", call_tree, 'a"b', 'c\\"d', "e\nf")
    trace.view("dump", "--uftrace exported")
    for directory in trace.directory, "exported":
        assert ' a\\"b c\\\\"d e f\n' in box.mixtrace("info", "-d", directory).ok().stdout
        chrome = json.loads(box.mixtrace("dump", "--chrome", "-d", directory).ok().stdout)
        assert ' a"b c\\"d e' in chrome["metadata"]["command_line"]


def test_an_option_file_counts_as_the_command_line_does(box, call_tree):
    (box.path / "options").write_text("--no-event -P. -t 100s")
    trace = box.record("--opt-file options", call_tree)
    assert "No data available" in box.mixtrace("report", "-d", trace.directory).stderr


def test_what_triggers_kept_in_a_recording_of_uftrace_shows(box):
    app = box.compile("call_tree.c", "-pg")
    (box.path / "options").write_text("-T leaf@trace")
    box.run("uftrace", "record", "-t", "100s", "--opt-file", "options", app).ok()
    assert box.mixtrace("replay", "--no-event").ok().stdout.count("leaf();") == 2


def test_only_a_switch_when_reading_hides_sleeps(box):
    source = """#include <unistd.h>
        void on(void) {}
        void off(void) {}
        int main(void) { usleep(20000); off(); usleep(20000); usleep(20000); on(); }"""
    app = box.compile(source)
    switches = "-T off@trace_off -T on@trace_on"
    for recording, reading, shown in (switches, "", True), ("", switches, False):
        trace = box.record(f"-P. {recording}", app)
        if "no scheduler events" in trace.view("info").stdout:
            pytest.skip("perf is forbidden here")
        text = trace.view("replay", f"-f none --no-sched-preempt {reading}").stdout
        assert ("linux:schedule" in text.partition("} /* usleep */")[2]) == shown, text


def test_patching_goes_beyond_the_patchable_entries(box):
    source = """__attribute__((patchable_function_entry(5))) void marked(void) {}
        void plain(void) {}
        int main(void) { marked(); plain(); }"""
    assert box.record("-P. --no-libcall", box.compile(source)).tree() == "main{marked plain}"


def test_a_call_into_a_profiled_library_shows_once(box):
    library = box.compile("void api(void) {}", "-pg -shared -fPIC", name="libapi.so")
    app = box.compile("void api(void); int main(void) { api(); }", f"-pg {library}")
    assert box.record("-F main", app).tree() == "main{api}"


def test_the_destructor_of_a_thread_key_shows(box):
    source = """#include <pthread.h>
        pthread_key_t key;
        void destroy(void* value) {}
        void* work(void* value) { pthread_setspecific(key, &key); return 0; }
        int main(void) {
          pthread_t thread;
          pthread_key_create(&key, destroy);
          pthread_create(&thread, 0, work, 0);
          return pthread_join(thread, 0);
        }"""
    trace = box.record("--no-libcall", box.compile(source, "-pg -pthread"))
    assert trace.trees() == ["main", "work destroy"]


def test_a_python_call_that_is_open_at_os_exit_shows(box):
    script = box.path / "job.py"
    script.write_text("#!/usr/bin/python3\nimport os\ndef leave():\n    os._exit(0)\nleave()\n")
    script.chmod(0o755)
    assert box.record("", script).counts()["leave"] == 1
