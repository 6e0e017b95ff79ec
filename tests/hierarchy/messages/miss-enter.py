"""Runs a program on a terminal of its own, and swallows the first Enter that follows a paste."""
import os
import pty
import sys

missed = False


def read_keys(fd):
    global missed
    keys = os.read(fd, 65536)
    if missed or b"\r" not in keys:
        return keys
    missed = True
    open("missed-an-enter", "w").close()
    # An empty read would mean the end of input, so a focus report stands in.
    return keys.replace(b"\r", b"\x1b[I", 1)


pty.spawn(["sh", "-c", 'stty rows 47 cols 160; exec "$@"', "sh", *sys.argv[1:]], stdin_read=read_keys)
