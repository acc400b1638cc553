from dataclasses import replace

import torch

from mmd import RECIPES, Parts
from mmd.codings import Coding
from mmd.disclosure import Disclosure
from mmd.spaces import Autoencoder
from studies.forms import Form
from tuner.checkpoints import Checkpoints
from tuner.folder import RunFolder
from tuner.workers.crew import Crew
from tuner.workers.hosts import InProcess, Team
from tuner.workers.messages import Brief, Rows, Task


def test_autoencoder_of_one_worker_is_not_trained_again_by_another(tmp_path, monkeypatch):
    steps, prepare = [], Autoencoder.prepare
    monkeypatch.setattr(Autoencoder, "prepare", lambda *given: steps.append(prepare(*given)))
    hosts, images = [InProcess("cpu", 1, 1) for _ in range(2)], torch.rand(60, 6, 6).numpy()
    for host in hosts:
        host.start()
    brief = Brief(
        coding=Coding(),
        label_column=None,
        form=Form(shape=(6, 6)).to_json(),
        recipe=RECIPES["code"],
        seed=0,
        objective="kde",
        parts=Parts(),
        precision="float32",
        arithmetic=None,
        alone=False,
    )
    crew = Crew(
        Team(hosts=hosts, share=lambda rows: rows, cores=0, place=""),
        Rows(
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
        crew.give(task)  # The first keeps its worker, so the second has the other.
        while not (done := [one for one in crew.step() if one.estimate]):
            if scores:
                crew.give(idle)
        scores.append(done[0].estimate)
        crew.give(idle)
    assert len(steps) == 12
    assert scores[0] == scores[1]
