"""The first program in a new network namespace. It imports nothing of the package.

A socket stays in the namespace where it was made. This makes one there and hands it out, so that
the canary can answer on the harness's loopback from outside. Then it becomes the harness.
"""

import json
import os
import socket
import sys


def main(descriptor: int) -> None:
    with socket.socket(fileno=descriptor) as channel:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            socket.send_fds(channel, [b"."], [listener.fileno()])
        with channel.makefile("rb") as stream:
            command, environment = json.load(stream)
    os.execve(command[0], command, environment)


if __name__ == "__main__":
    main(int(sys.argv[1]))
