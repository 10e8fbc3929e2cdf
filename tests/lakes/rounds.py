"""Latency for a proxy, and the number of times that a client waits for it."""

import time

from .proxy import Answer, Proxy, Request


class Delay:
    """A proxy's `handle` that holds each request. `rounds` is the longest chain of requests that do not overlap."""

    def __init__(self, proxy: Proxy, seconds: float):
        self.proxy, self.seconds = proxy, seconds
        self.answered = [0]

    @property
    def rounds(self) -> int:
        return max(self.answered)

    def __call__(self, request: Request) -> Answer:
        own = self.rounds + 1
        time.sleep(self.seconds)
        answer = self.proxy.forward(request)
        self.answered.append(own)
        return answer
