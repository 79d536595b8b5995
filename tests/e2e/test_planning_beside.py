"""While one process waits for its library to be read, the others go on."""

import fcntl

from bench.environment import MIXTRACE
from support import await_condition

APP = """
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
  if (fork() == 0) _exit(dlopen("./libbig.so", RTLD_NOW) == NULL);
  usleep(300000);
  if (system("/bin/true") != 0 || dlopen("libm.so.6", RTLD_NOW) == NULL) return 1;
  dprintf(1, waitpid(-1, NULL, WNOHANG) == 0 ? "went on\\n" : "came after\\n");
  wait(NULL);
}
"""


def test_exec_and_dlopen_do_not_wait_for_a_siblings_library(box):
    functions = "".join(f"int f{n}(int x) {{ return x + {n}; }}" for n in range(20))
    box.compile(functions, "-shared -fPIC", name="libbig.so")
    app, cache = box.compile(APP), box.path / "cache"
    env = {"MIXTRACE_CACHE": str(cache)}
    box.record("-P.", app, env=env).run.ok()
    others = set(cache.iterdir())
    box.record("-P. -P .@libbig", app, env=env).run.ok()
    (facts,) = set(cache.iterdir()) - others
    facts.unlink()

    # As if another recorder were reading that library.
    with open(f"{facts}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        record = box.start(MIXTRACE, "record", "-P.", "-P", ".@libbig", app, env=env)
        assert await_condition(record.output, "the sibling") == "went on\n"
    record.wait().ok()


def test_processes_that_name_one_large_library_in_turns_agree(box):
    count = 20_000
    code = "".join(
        f".globl f{n}\\n.type f{n},%function\\nf{n}: .rept 5\\nnop\\n.endr\\n"
        f"ret\\n.size f{n},.-f{n}\\n"
        for n in range(count)
    )
    box.compile(f'asm(".text\\n{code}");', "-shared -fPIC", name="libbig.so")
    app = box.compile(f"""
        #include <dlfcn.h>
        #include <stdio.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {{
          fork(), fork();
          void* library = dlopen("./libbig.so", RTLD_NOW);
          for (int n = 0; n < {count}; n += 1000) {{
            char name[16];
            sprintf(name, "f%d", n);
            ((void (*)(void))dlsym(library, name))();
          }}
          while (wait(NULL) > 0) {{}}
        }}""")
    counts = box.transparent("-P .@libbig --no-libcall", app).counts()
    assert {name: calls for name, calls in counts.items() if name[0] == "f"} == {
        f"f{n}": 4 for n in range(0, count, 1000)
    }
