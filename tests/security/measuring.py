"""Watches what a server and its reader spend. CPU time, unlike the clock, holds when busy."""

import threading

import psutil

from tests.support.commands import reader_of


class Usage:
    def __init__(self, pid):
        self._processes = [psutil.Process(pid), *filter(None, [reader_of(pid)])]
        self._over = threading.Event()
        self._watcher = threading.Thread(target=self._watch)
        self.growth = self.cpu_seconds = 0

    def __enter__(self):
        self._memory, self._cpu = self._held(), self._spent()
        self._watcher.start()
        return self

    def __exit__(self, *_):
        self._over.set()
        self._watcher.join()
        self.cpu_seconds = self._spent() - self._cpu

    def _spent(self):
        return sum(sum(process.cpu_times()[:2]) for process in self._processes)

    def _held(self):
        return sum(process.memory_info().rss for process in self._processes)

    def _watch(self):
        while not self._over.wait(0.01):
            self.growth = max(self.growth, self._held() - self._memory)
