"""python measure.py COMMAND...: print the CPU seconds and peak megabytes of a process tree.

It adopts orphans and waits for them too, so no descendant's CPU goes uncounted. It is a process
of its own because a child's peak memory starts from its parent's. Linux only.
"""

import ctypes
import os
import resource
import sys

PR_SET_CHILD_SUBREAPER = 36

if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
    sys.exit("can't adopt orphaned processes")
to_stderr = [(os.POSIX_SPAWN_DUP2, 2, 1)]
command = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=to_stderr)
_, status = os.waitpid(command, 0)
try:
    while True:
        os.wait()
except ChildProcessError:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
sys.exit(os.waitstatus_to_exitcode(status))
