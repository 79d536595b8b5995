"""Prints the folder for packages below a prefix: one that this Python searches, if there is one."""

import os
import site
import sys

prefix = os.path.normpath(sys.argv[1])
searched = [*site.getsitepackages(), site.getusersitepackages()]
below = [os.path.relpath(path, prefix) for path in searched]
below.append("lib/python{}.{}/site-packages".format(*sys.version_info))
print(next(path for path in below if path.startswith("lib/")))
