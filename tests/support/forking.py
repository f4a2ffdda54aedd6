"""Runs `streams` and `offline` as real processes, forked from one that has done their imports.

Those take several seconds each time, which would be most of the tests' time.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import mkdtemp

from deploy import local, processes

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])  # For the server to find that module.


def _run(arguments, folder, variables, outputs):
    os.setsid()
    processes.end_with_parent()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    for descriptor, path in enumerate(outputs, 1):
        if path:
            os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), descriptor)
    sys.argv = arguments
    runpy.run_module(arguments[0], run_name="__main__")


class _Forked:
    """As much of subprocess.Popen as the tests use."""

    def __init__(self, arguments, folder, variables, stdout=None, stderr=None, text=True):
        self.args, pipes = arguments, Path(mkdtemp(dir=folder))
        self._outputs = [
            pipes / name if to == subprocess.PIPE else to and to.name
            for name, to in (("out", stdout), ("err", stderr))
        ]
        self._process = _FORKS.Process(
            target=_run, args=(arguments, folder, variables, self._outputs)
        )
        self._process.start()
        self.pid, self.terminate, self.kill = (
            self._process.pid,
            self._process.terminate,
            self._process.kill,
        )

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self):
        self.wait()
        return [path and path.read_text() for path in self._outputs]


class Deployment(local.Deployment):
    forks = True

    def start(self, *command, settings=None, **options):
        if not self.forks:
            return super().start(*command, settings=settings, **options)
        arguments = list(map(str, command))
        process = _Forked(arguments, self.folder, self.variables(settings), **options)
        self.callback(processes.stop, process)
        return process
