"""Runs commands without privileges and, where we are root, without sight of the checkout."""

import os
import pwd
import shutil
import subprocess

from bench.environment import BUILD, SOURCE

# In a mount namespace of its own. The compiler cache is ours, so the user gets it read-only.
_HIDE = """
set -e
[ ! -d "$1" ] || mount --bind "$1" "$2"
mount -t tmpfs hidden "$3"
mount -t tmpfs hidden "$4"
shift 4
exec "$@"
"""


class OrdinaryUser:
    """`nobody` if the tests run as root, and else whoever runs them. Its home is the box."""

    def __init__(self, box):
        self._box = box
        self._prefix = []
        self._env = {"HOME": str(box.path), "PATH": "/usr/bin:/bin", "MAKEFLAGS": ""}
        cache = ""
        if shutil.which("ccache"):
            # Not asked in the box, whose cache directory is its own.
            asked = ["ccache", "--get-config", "cache_dir"]
            cache = subprocess.check_output(asked, text=True).strip()
            self._env |= {"CCACHE_DIR": cache, "CCACHE_TEMPDIR": str(box.tmp)}
        self.uid = os.getuid()
        if self.uid != 0:
            return
        nobody = pwd.getpwnam("nobody")
        self.uid = nobody.pw_uid
        shared = box.path.parent / "ccache"
        shared.mkdir()
        self._env |= {"CCACHE_DIR": str(shared), "CCACHE_READONLY": "1", "CCACHE_NOSTATS": "1"}
        if box.run("unshare", "--mount", "true").status == 0:
            self._prefix = ["unshare", "--mount", "sh", "-c", _HIDE, "-"]
            self._prefix += [cache, shared, BUILD, SOURCE]
        self._prefix += ["setpriv", f"--reuid={self.uid}", f"--regid={nobody.pw_gid}"]
        self._prefix += ["--clear-groups"]
        self.take_over()

    def take_over(self):
        """Gives the user all that is in the box."""
        self._box.run("chown", "-hR", self.uid, self._box.path.parent).ok()

    def run(self, *command, env=None, **how):
        ours = ["--unset=MIXTRACE_BUILD", "--unset=PYTHONDONTWRITEBYTECODE"]
        words = [*self._prefix, "env", *ours, *command]
        return self._box.run(*words, env=self._env | (env or {}), **how)
