"""Steps into a run at a chosen request."""

from collections.abc import Callable

from .proxy import Answer, Proxy, Request


def once(proxy: Proxy, matches: Callable[[Request], bool], action: Callable[[Request], Answer | None]) -> list[Request]:
    """Lets `action(request)` answer the first request that matches. The list that is returned then holds it."""
    seen = []

    def handle(request: Request) -> Answer | None:
        if seen or not matches(request):
            return proxy.forward(request)
        seen.append(request)
        return action(request)

    proxy.handle = handle
    return seen
