"""Runs other processes, and measures this one."""

import subprocess
import sys
import textwrap


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def run_python(code, **options):
    """Run code in a new process, and return what it prints."""
    return succeed(sys.executable, "-c", textwrap.dedent(code), **options)


def assert_compiles(source, *folders):
    """For C++ whose assertions are all static."""
    succeed("c++", "-std=c++17", "-fsyntax-only", *(f"-I{x}" for x in folders), source)


def resident_bytes():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * 4096
