"""How many workers a run gets, and where."""

import math
import multiprocessing
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import threadpoolctl
import torch

from mmd.numerics.devices import choose_device, limit_threads
from studies.config.budgets import ROUNDS, Budget
from studies.errors import InputError, require_choice, user_input
from tuner.request import Runtime
from tuner.workers.hosts import Host, InProcess, WorkerAllocation
from tuner.workers.memory import free_bytes
from tuner.workers.processes import Process, shared_file
from tuner.workers.streams import STREAMS

MOST_WORKERS = 1_024
# A search below these is over before processes would have earned back their start.
BRIEF_STEPS = 600
BRIEF_SECONDS = 45
USUAL_BYTES = 2**30  # Of a process in training.
LEAST_BYTES = 2**28


@contextmanager
def allocate(
    runtime: Runtime, budget: Budget, trials: int, searches: bool
) -> Iterator[WorkerAllocation]:
    """Start workers for `trials` more trials. None of them outlives the context."""
    workers = runtime.workers
    if workers is not None and not (isinstance(workers, int) and 0 <= workers <= MOST_WORKERS):
        raise InputError(f"--workers must be from 0 to {MOST_WORKERS:,}, got {workers!r}")
    with ExitStack() as stack:
        if runtime.ray is not None:
            allocation = _cluster(stack, runtime, trials)
        else:
            here = workers == 0 or (
                workers is None and (not searches or _stays_here(runtime, budget, trials))
            )
            allocation = _local(stack, runtime, trials, here)
        if not isinstance(allocation.hosts[0], InProcess):
            stack.enter_context(threadpoolctl.threadpool_limits(1))  # The cores are the workers'.
        for host in allocation.hosts:
            stack.callback(host.stop)
            host.start()
        yield allocation


def usual_workers(cores: int, trials: int) -> int:
    """A core each is fastest. With few trials for the cores, each worker has several."""
    threads = math.ceil(cores / max(2, trials // ROUNDS))
    return cores // threads


def spread(workers: int, gpus: int) -> list[int]:
    """The streams of each process. Process number i has GPU number i % gpus.

    More streams would gain nothing, but another process trains while one clusters on the host.
    """
    processes = min(workers, gpus * math.ceil(workers / (gpus * STREAMS["cuda"])))
    return [len(range(index, workers, processes)) for index in range(processes)]


def cores_each(nodes: Sequence[float], processes: int) -> int:
    """The most with which all processes fit onto nodes of so many cores."""
    shares = range(int(max(nodes, default=1)), 0, -1)
    return next((n for n in shares if sum(cores // n for cores in nodes) >= processes), 1)


def _local(stack: ExitStack, runtime: Runtime, trials: int, here: bool) -> WorkerAllocation:
    with user_input("--device"):
        device = choose_device(runtime.device)
    cores, workers = limit_threads(), runtime.workers
    if here:
        host = InProcess(str(device), STREAMS[device.type], cores)
        place = _count(cores, "CPU thread") if device.type == "cpu" else str(device)
        return WorkerAllocation(
            hosts=[host],
            share=lambda rows: rows,
            cores=cores,
            gpus=int(device.type == "cuda"),
            place=place,
        )

    free = free_bytes()
    if device.type == "cpu":
        usual = min(usual_workers(cores, trials), max(1, free // USUAL_BYTES))
        devices, streams = ["cpu"], [1] * min(workers or usual, trials)
    else:
        indices = range(torch.cuda.device_count()) if device.index is None else [device.index]
        devices = [f"cuda:{index}" for index in indices]
        streams = spread(min(workers or _usual_on(len(devices), trials), trials), len(devices))
    if len(streams) > max(1, free // LEAST_BYTES):
        raise InputError(
            f"{len(streams):,} workers need over {len(streams) * LEAST_BYTES / 2**30:.1f} GB of "
            f"memory, but {free / 2**30:.1f} GB is free; give --workers fewer"
        )
    threads = max(1, cores // len(streams))
    hosts = [Process(devices[i % len(devices)], count, threads) for i, count in enumerate(streams)]
    share = stack.enter_context(shared_file())
    gpus = min(len(devices), len(hosts)) * (device.type == "cuda")
    return WorkerAllocation(
        hosts=hosts, share=share, cores=cores, gpus=gpus, place=_describe(hosts, gpus)
    )


def _cluster(stack: ExitStack, runtime: Runtime, trials: int) -> WorkerAllocation:
    require_choice("device on a cluster", runtime.device, ("auto", "cpu", "cuda"))
    if runtime.workers == 0:
        raise InputError("--workers 0 trains in this process; leave out either it or --ray")
    try:
        from tuner.workers import cluster
    except ImportError as error:
        raise InputError(
            f"--ray needs {error.name}; install mmd-tune with its extra, as in pip install '.[ray]'"
        ) from error
    nodes = stack.enter_context(cluster.connected(str(runtime.ray)))
    gpus = int(sum(node.get("GPU", 0) for node in nodes)) * (runtime.device != "cpu")
    hosts: list[Host]
    if gpus or runtime.device == "cuda":
        gpus = gpus or 1  # An autoscaler may yet bring one.
        streams = spread(min(runtime.workers or _usual_on(gpus, trials), trials), gpus)
        each = math.ceil(len(streams) / gpus)
        cores = [node.get("CPU", 0) / node["GPU"] for node in nodes if node.get("GPU")]
        threads = max(1, int(min(cores, default=1)) // each)
        hosts = [cluster.Actor("cuda", count, threads, 1 / each) for count in streams]
    else:
        cores = [node.get("CPU", 0) for node in nodes]
        count = min(runtime.workers or usual_workers(max(1, int(sum(cores))), trials), trials)
        hosts = [cluster.Actor("cpu", 1, cores_each(cores, count), 0) for _ in range(count)]
    gpus = min(gpus, len(hosts))
    place = f"{_describe(hosts, gpus)} of a Ray cluster"
    return WorkerAllocation(hosts=hosts, share=cluster.share, cores=0, gpus=gpus, place=place)


def _stays_here(runtime: Runtime, budget: Budget, trials: int) -> bool:
    """A user's own code need not be picklable, and a daemon may have no children."""
    brief = (
        budget.seconds < BRIEF_SECONDS if budget.timed else trials * budget.iterations < BRIEF_STEPS
    )
    own = bool({"kernel", "generator", "objective"} & {*runtime.own})
    return brief or own or multiprocessing.current_process().daemon


def _usual_on(gpus: int, trials: int) -> int:
    return min(STREAMS["cuda"] * gpus, max(STREAMS["cuda"], gpus, trials // ROUNDS))


def _describe(hosts: Sequence[Host], gpus: int) -> str:
    workers = _count(sum(host.streams for host in hosts), "worker")
    if hosts[0].device == "cpu":
        return (
            f"{workers} with {_count(hosts[0].threads, 'CPU thread')}{' each' * (len(hosts) > 1)}"
        )
    return f"{workers} on {_count(gpus, 'GPU')}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
