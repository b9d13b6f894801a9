"""Calls a function in several processes, which `torchrun` starts and which talk over loopback."""

import datetime
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

#: The seconds that a rank waits in a collective.
TIMEOUT = 120


def on_ranks(count, function, *args, backend="gloo", killed=()):
    """What `function(*args)` returns on each rank, in one process group.

    It must be defined at the top of a module. The ranks in `killed` are to die, and give None.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "call").write_bytes(pickle.dumps((function, args)))
        torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        done = subprocess.run(
            [sys.executable, *torchrun, f"--nproc-per-node={count}", __file__, name, backend],
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"},
            capture_output=True,
            text=True,
        )
        paths = [folder / str(rank) for rank in range(count)]
        missing = [rank for rank, path in enumerate(paths) if not path.exists()]
        assert missing == list(killed) and bool(done.returncode) == bool(killed), done.stderr
        return [pickle.loads(path.read_bytes()) if path.exists() else None for path in paths]


def kill(rank):
    """All ranks call this, and one does not return."""
    import torch.distributed as dist

    # torchrun would stop the others before they could notice.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    dist.barrier()
    if dist.get_rank() == rank:
        os.kill(os.getpid(), signal.SIGKILL)


def _main(folder, backend):
    import torch.distributed as dist

    function, args = pickle.loads((folder / "call").read_bytes())
    dist.init_process_group(backend, timeout=datetime.timedelta(seconds=TIMEOUT))
    result = pickle.dumps(function(*args))
    (folder / str(dist.get_rank())).write_bytes(result)
    dist.destroy_process_group()
    # After DTensor's own collectives, gloo's thread may abort a Python that is shutting down.
    os._exit(0)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2])
