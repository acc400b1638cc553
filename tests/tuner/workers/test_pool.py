from dataclasses import replace

import torch

from mmd import RECIPES, Parts
from mmd.disclosure import Disclosure
from mmd.families.code.autoencoder import Autoencoder
from mmd.transforms.base import Transform
from studies.data.schema import Schema
from tuner.storage.checkpoints import Checkpoints
from tuner.storage.folder import RunFolder
from tuner.workers.hosts import InProcess, WorkerAllocation
from tuner.workers.messages import SharedData, Task, WorkerConfig
from tuner.workers.pool import WorkerPool


def test_autoencoder_of_one_worker_is_not_trained_again_by_another(tmp_path, monkeypatch):
    steps, prepare = [], Autoencoder.prepare
    monkeypatch.setattr(Autoencoder, "prepare", lambda *given: steps.append(prepare(*given)))
    hosts, images = [InProcess("cpu", 1, 1) for _ in range(2)], torch.rand(60, 6, 6).numpy()
    for host in hosts:
        host.start()
    brief = WorkerConfig(
        coding=Transform(),
        label_column=None,
        schema=Schema(shape=(6, 6)).to_json(),
        recipe=RECIPES["code"],
        seed=0,
        objective="kde",
        parts=Parts(),
        precision="float32",
        arithmetic=None,
        alone=False,
    )
    pool = WorkerPool(
        WorkerAllocation(hosts=hosts, share=lambda rows: rows, cores=0, place=""),
        SharedData(
            train=images,
            validation=images,
            points=None,
            labels=None,
            disclosure=Disclosure.unprotected(len(images)),
        ),
        brief,
        Checkpoints(RunFolder(tmp_path)),
    )
    scores, first = [], Task(name="first", trial=0, recipe=brief.recipe, stops=[3], estimate=True)
    idle = replace(first, stops=[], estimate=False)
    for task in (first, replace(first, name="second")):
        pool.give(task)  # The first keeps its worker, so the second has the other.
        while not (done := [one for one in pool.step() if one.estimate]):
            if scores:
                pool.give(idle)
        scores.append(done[0].estimate)
        pool.give(idle)
    assert len(steps) == 12
    assert scores[0] == scores[1]
