"""The anyport command under a memory cap. Each line on stdin gets a census on file descriptor N.

python -m tools.stress.watched N MEGABYTES [ARGUMENTS]
"""

import asyncio
import gc
import os
import resource
import signal
import sys
import threading

from anyport.cli import main


def answer_questions(descriptor):
    while os.read(0, 1):
        gc.collect()
        tasks = sum(type(each) is asyncio.Task and not each.done() for each in gc.get_objects())
        os.write(descriptor, b"%d %d\n" % (tasks, sys.getallocatedblocks()))
    os.kill(os.getpid(), signal.SIGTERM)  # whoever started us is gone


if __name__ == "__main__":
    cap = int(sys.argv[2]) << 20
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    threading.Thread(target=answer_questions, args=(int(sys.argv[1]),), daemon=True).start()
    sys.exit(main(sys.argv[3:]))
