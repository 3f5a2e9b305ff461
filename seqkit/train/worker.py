"""A further rank that seqkit itself has started. Its job comes down standard input."""

import os
import pickle
import sys
import threading

from seqkit.errors import Interrupted, UserError
from seqkit.train.launch import Job, is_lost_rank


def _end_with_first_rank() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the first rank is gone, however it went
    os._exit(1)


def main() -> None:
    job: Job = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_first_rank, daemon=True).start()
    os.write(sys.stdout.fileno(), b"+")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        job.run()
    except UserError as error:
        # If the first rank has the same error, it reports it and ends this process before the wait does.
        threading.Event().wait(1)
        sys.exit(f"error on rank {job.place.rank}: {error}")
    except BaseException as error:
        if not (isinstance(error, Interrupted) or is_lost_rank(error)):
            raise
        sys.exit(1)


if __name__ == "__main__":
    main()
