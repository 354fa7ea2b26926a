"""Loading the embedding model, which may take long or never finish."""

import asyncio
import threading
from concurrent.futures import Future
from functools import cache

from langchain_core.embeddings import Embeddings


def is_minilm(name: str) -> bool:
    return ":" not in name[2:]  # past a Windows drive letter


async def load_embeddings(name: str) -> Embeddings:
    loaded: Future[Embeddings] = Future()
    loaded.set_running_or_notify_cancel()

    def load() -> None:
        try:
            loaded.set_result(_load(name))
        except Exception as error:
            loaded.set_exception(error)

    # Not `to_thread`: a download that hangs would then keep the process from ending.
    threading.Thread(target=load, daemon=True).start()
    return await asyncio.wrap_future(loaded)


@cache
def _load(name: str) -> Embeddings:
    if is_minilm(name):
        from knowledge_base.minilm import MiniLM

        return MiniLM(name)
    from langchain.embeddings import init_embeddings

    return init_embeddings(name)
