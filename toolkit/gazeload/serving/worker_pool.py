"""Sharing requests among the workers, and moving them all to another model without dropping one."""

import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from gazeload.serving.request_bodies import Body
from gazeload.serving.worker import Offer, Worker

_LARGE_BYTES = 2**20


class WorkerPool:
    def __init__(self, count: int, offer: Offer) -> None:
        self.offer = offer
        self._workers = [Worker() for _ in range(count)]
        self._idle = queue.Queue[Worker]()
        # Large requests leave one worker to the small ones.
        self._for_large = threading.Semaphore(max(1, count - 1))
        try:
            with ThreadPoolExecutor(count) as starting:
                list(starting.map(_warm, self._workers, [offer] * count))
        except BaseException:
            self.close()
            raise
        for worker in self._workers:
            self._idle.put(worker)

    def answer(self, body: Body) -> tuple[int, bytes]:
        with self._for_large if len(body.content) > _LARGE_BYTES else nullcontext():
            worker = self._idle.get()
            try:
                return worker.answer(self.offer, body)
            finally:
                self._idle.put(worker)

    def switch_to(self, offer: Offer) -> None:
        """One worker tries the model first. Each of the others loads it with its next request."""
        worker = self._idle.get()
        try:
            _warm(worker, offer)
        finally:
            self._idle.put(worker)
        self.offer = offer

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


def _warm(worker: Worker, offer: Offer) -> None:
    """The first score loads libraries and traces networks, for which no caller should wait."""
    worker.answer(offer, Body(json.dumps(offer.description["example_request"]).encode()))
