"""Real processes on loopback, each with simulated devices and a cache of its own."""

import os
import socket
import subprocess
import sys

from tests.helpers import Outcome, user_environment


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def launch(words, folder, processes=2, devices=2, cwds=None, env=None):
    """Start `python WORDS` once for each process, with the options that join them."""
    address, started = f"127.0.0.1:{free_port()}", []
    for number in range(processes):
        options = ["--coordinator", address, "--processes", processes, "--process-id", number]
        own = user_environment() | {"JAX_NUM_CPU_DEVICES": str(devices)} | (env or {})
        own["JAXSENT_CACHE"] = str(folder / f"cache{number}")
        own["PYTHONPATH"] += os.pathsep + str(folder)
        started.append(
            subprocess.Popen(
                [sys.executable, *map(str, [*words, *options * (processes > 1)])],
                cwd=cwds[number] if cwds else folder,
                env=own,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
    return started


def finish(started, seconds=240):
    try:
        outputs = [process.communicate(timeout=seconds) for process in started]
        return [Outcome(p.returncode, *own) for p, own in zip(started, outputs, strict=True)]
    finally:
        for process in started:
            process.kill()
