"""Sending batches of work to a Dask cluster, in place of this machine's threads."""

from collections.abc import Iterator
from contextlib import contextmanager

from yieldcast.core.digest import code_digest
from yieldcast.core.errors import InputError, ServiceError
from yieldcast.core.workers import on_processes, running_on

_PATIENCE_S = 30


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Run the block's batches on the cluster at `scheduler`; with None, here.

    A lost worker's batches go to another. Only this process writes the store.
    """
    if scheduler is None:
        with on_processes():
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. Install it with: pip install "yieldcast[cluster]"'
        ) from None
    try:
        client = Client(scheduler, timeout=_PATIENCE_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ServiceError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_S)
            releases = set(client.run(code_digest).values())
        except (TimeoutError, ImportError) as error:
            raise ServiceError(
                f"The cluster at {scheduler} has no worker with yieldcast: {error}"
            ) from None
        if releases != {code_digest()}:
            raise ServiceError(
                f"The workers at {scheduler} have another release of yieldcast. Install the same "
                "one on every machine."
            )
        with running_on(client.get_executor(pure=False), sum(client.nthreads().values())):
            yield
