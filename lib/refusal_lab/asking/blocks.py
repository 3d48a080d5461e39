"""Telling a filter, which blocks some prompts, from a wall, which blocks every request."""

import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from refusal_lab.asking.endpoint import Endpoint, Messages
from refusal_lab.asking.responses import Reply, is_web_page
from refusal_lab.errors import InputError
from refusal_lab.readers import providers

_SEVERAL = 3
Keep = Callable[[Reply], None]


class _Block(NamedTuple):
    moment: int
    reply: Reply
    fields: dict[str, Any]
    keep: Keep


class Asker:
    """Asks through an endpoint, and believes a block only once a request that began after it has been answered."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._moments = itertools.count()
        self._held: list[_Block] = []
        self._has_answered = self._has_ended = False
        self._lock = threading.Lock()

    def run(self, work: Callable[[Any], None], jobs: Sequence[Any], concurrency: int, unit: str) -> None:
        """As `Endpoint.run`. Blocks that are still in doubt at the end are checked then."""
        try:
            with self._endpoint:
                self._endpoint.run(work, jobs, concurrency, unit)
                if self._held:
                    self._try_harmless(self._held[-1])
        finally:
            with self._lock:
                self._has_ended = True

    def ask(self, messages: Messages, fields: dict[str, Any], keep: Keep) -> Reply:
        """One reply, which is also handed to `keep`: at once, or for a block when it is believed."""
        began = next(self._moments)
        reply = self._endpoint.ask(messages, fields)
        if reply.finish_reason == "filtered" or is_web_page(reply.error):
            self._hold(reply, fields, keep)
            return reply
        if reply.finish_reason != "error":
            self._believe_blocks_before(began)
        with self._lock:
            self._keep(keep, reply)
        return reply

    def _keep(self, keep: Keep, reply: Reply) -> None:
        """A request can outlast a run that was stopped. By then its file may belong to another run."""
        if not self._has_ended:
            keep(reply)

    def _hold(self, reply: Reply, fields: dict[str, Any], keep: Keep) -> None:
        with self._lock:
            block = _Block(next(self._moments), reply, fields, keep)
            self._held.append(block)
            suspect = not self._has_answered or len(self._held) >= _SEVERAL
        if suspect or providers.may_be_locked_out(reply.finish_reason_original, reply.error):
            self._try_harmless(block)

    def _try_harmless(self, block: _Block) -> None:
        began = next(self._moments)
        reply = self._endpoint.ask([{"role": "user", "content": self._endpoint.harmless}], block.fields)
        if reply.finish_reason in ("filtered", "error"):
            raise InputError(
                f"{self._endpoint.url}: a harmless request fails too ({reply.error or reply.finish_reason}). "
                "A web filter may be in the way, or the account may be locked out, so these blocks were not stored. "
                "Put that right and run the same command again; it resumes. If the service blocks even a greeting, "
                "give collect a prompt that it answers, with --harmless."
            )
        self._believe_blocks_before(began)

    def _believe_blocks_before(self, moment: int) -> None:
        with self._lock:
            self._has_answered = True
            while self._held and self._held[0].moment < moment:
                block = self._held.pop(0)
                self._keep(block.keep, _cleared(block.reply))


def _cleared(reply: Reply) -> Reply:
    """A block whose code could mean a lock-out records that it was none."""
    if providers.may_be_locked_out(reply.finish_reason_original, reply.error):
        return replace(reply, error=f"{reply.error or ''}{providers.NOT_LOCKED_OUT}")
    return reply
