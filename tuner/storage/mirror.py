"""The study in PostgreSQL, for a team's dashboard.

`study.db` stays the original, and this copy follows it trial for trial. So a run neither waits for
the server nor loses anything when that is down, and its folder opens without a password. Trials
that are enqueued on the server travel the other way.
"""

import re
import secrets
import time
import warnings
from collections.abc import Callable
from typing import Self

import optuna
import sqlalchemy
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from studies.errors import InputError, RunError
from studies.log import log
from tuner.storage.dashboard_notes import OBJECTIVE_NAMES, OUR_NOTE, set_note
from tuner.storage.folder import DATABASE_ERRORS, RunFolder, study_name
from tuner.storage.records import ENQUEUED
from tuner.storage.watchdog import WatchedPool

NAME = "mirror"  # The study's attribute with its name on the server.
SOURCE = "enqueued_on_server_as"  # A trial's attribute with its number there.
TIMEOUT_SECONDS = 3
RETRY_SECONDS = 10.0
RETRY_FACTOR = 5  # Times what a failure has cost, if that is longer.
CLOSING_SECONDS = 120.0
EXAMPLE = "postgresql://USER@HOST/DATABASE"


class Mirror:
    def __init__(self, url: str, folder: RunFolder) -> None:
        self._url, self._folder = _parse(url), folder
        self._place = f"the database {self._url.database} at {self._url.host or 'this machine'}"
        self._copy: optuna.Study | None = None
        self._retry_at: float | None = None
        """On `time.monotonic`, while the server is down."""
        self._note: tuple[int, str] | None = None
        """The study on the server that was last given a note, and that note."""

    def __enter__(self) -> Self:
        limits = {"connect_timeout": TIMEOUT_SECONDS}
        try:
            self._server = optuna.storages.RDBStorage(
                self._url.render_as_string(hide_password=False),
                engine_kwargs={"connect_args": limits, "poolclass": WatchedPool},
            )
        except ImportError:
            raise InputError(
                "--storage needs psycopg; install mmd-tune with its extra, as in "
                "pip install '.[postgresql]'"
            ) from None
        except (*DATABASE_ERRORS, RuntimeError) as error:
            raise InputError(
                f"--storage: {self._place} cannot be used ({self._cause(error)}); mend that, or "
                "leave the option out for now, and a later command copies the study"
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._server.engine.dispose()

    def update(self, local: BaseStorage, study: optuna.Study) -> bool:
        """Whether the server now has all of the study. While it is down, it is asked seldom."""
        started = time.monotonic()
        if self._retry_at is not None and started < self._retry_at:
            return False
        try:
            self._exchange(local, study)
        except (*DATABASE_ERRORS, KeyError, optuna.exceptions.UpdateFinishedTrialError) as error:
            if self._retry_at is None:
                cause = self._cause(error)
                log.warning("The run goes on, but %s is not following (%s).", self._place, cause)
            pause = max(RETRY_SECONDS, RETRY_FACTOR * (time.monotonic() - started))
            self._retry_at, self._copy = time.monotonic() + pause, None
            return False
        if self._retry_at is not None:
            log.info("Now %s has caught up.", self._place)
        self._retry_at = None
        return True

    def finish(self, local: BaseStorage, stopping: Callable[[], bool] = lambda: False) -> None:
        if (name := study_name(local)) is None:
            return
        study = optuna.load_study(study_name=name, storage=local)
        end = time.monotonic() + CLOSING_SECONDS
        while not self.update(local, study) and not stopping():
            if time.monotonic() > end:
                raise RunError(
                    f"{self._folder.path} is whole, but {self._place} lacks its end; repeat the "
                    "command once that is back"
                )
            time.sleep(0.25)

    def _exchange(self, local: BaseStorage, study: optuna.Study) -> None:
        """It can be cut off anywhere and begun again."""
        copy = self._copy or self._open(study)
        theirs, ours = copy.get_trials(deepcopy=False), study.get_trials(deepcopy=False)
        if _have_parted(ours, theirs):  # Two copies of one run folder have both gone on.
            study.set_user_attr(NAME, self._new_name())
            copy, theirs = self._open(study), []
        if _take_enqueued(study, ours, theirs):
            ours = study.get_trials(deepcopy=False)
        server, identity = self._server, self._server.get_study_id_from_name(copy.study_name)
        for own, other in zip(ours, theirs, strict=False):
            if not other.state.is_finished():
                _bring_up(server, identity, other, own)
        for own in ours[len(theirs) :]:
            server.create_new_trial(identity, own)
        known = copy.user_attrs
        for key, value in study.user_attrs.items():
            if known.get(key) != value:
                copy.set_user_attr(key, value)
        attributes = local.get_study_system_attrs(local.get_study_id_from_name(study.study_name))
        if (note := attributes.get(OUR_NOTE)) and (identity, note) != self._note:
            server.set_study_system_attr(identity, OBJECTIVE_NAMES, attributes[OBJECTIVE_NAMES])
            set_note(server, identity, note)
            self._note = identity, note

    def _open(self, study: optuna.Study) -> optuna.Study:
        if NAME not in study.user_attrs:
            study.set_user_attr(NAME, self._new_name())
        self._copy = copy = optuna.create_study(
            storage=self._server,
            study_name=study.user_attrs[NAME],
            directions=study.directions,
            load_if_exists=True,
        )
        if study.metric_names:
            with warnings.catch_warnings(action="ignore"):  # Optuna calls this experimental.
                copy.set_metric_names(study.metric_names)
        if self._retry_at is None:
            log.info("The study is %s in %s.", copy.study_name, self._place)
        return copy

    def _new_name(self) -> str:
        return f"{self._folder.path.resolve().name}-{secrets.token_hex(3)}"

    def _cause(self, error: BaseException) -> str:
        error = error.__cause__ or error
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        for password in (self._url.password, *self._url.normalized_query.get("password", ())):
            cause = cause.replace(password, "***") if password else cause
        return cause


def _parse(text: str) -> sqlalchemy.URL:
    """No message repeats the text, which may hold a password in any place."""
    advice = f"--storage needs a URL such as {EXAMPLE}, with the password in PGPASSWORD"
    try:
        url = sqlalchemy.make_url(re.sub(r"(?i)^postgres(ql)?:", "postgresql:", text.strip()))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(advice) from None
    if url.get_backend_name() != "postgresql":
        raise InputError(advice)
    if text.count("@") > 1 or "@" in (url.database or ""):
        raise InputError(f"{advice}; in the URL, a password's @ is written %40")
    return url


def _have_parted(ours: list[FrozenTrial], theirs: list[FrozenTrial]) -> bool:
    if any(trial.state != TrialState.WAITING for trial in theirs[len(ours) :]):
        return True
    return any(
        not other.params.items() <= own.params.items()
        or (other.values is not None and own.values != other.values)
        for own, other in zip(ours, theirs, strict=False)
    )


def _take_enqueued(study: optuna.Study, ours: list[FrozenTrial], theirs: list[FrozenTrial]) -> bool:
    """A trial keeps its number, unless we gave that away while the server was behind."""
    taken, any_new = {trial.user_attrs.get(SOURCE) for trial in ours}, False
    for trial in (trial for trial in theirs if trial.state == TrialState.WAITING):
        values, number = trial.system_attrs.get(ENQUEUED, {}), trial.number
        came_from_us = number < len(ours) and ours[number].system_attrs.get(ENQUEUED) == values
        if number not in taken and not came_from_us:
            study.enqueue_trial(values, trial.user_attrs | {SOURCE: number})
            any_new = True
    return any_new


def _content(trial: FrozenTrial) -> tuple[object, ...]:
    return trial.params, trial.intermediate_values, trial.user_attrs


def _bring_up(server: BaseStorage, copy: int, theirs: FrozenTrial, ours: FrozenTrial) -> None:
    if theirs.state == ours.state and _content(theirs) == _content(ours):
        return
    trial = server.get_trial_id_from_study_id_trial_number(copy, ours.number)
    if theirs.state == TrialState.WAITING != ours.state:
        server.set_trial_state_values(trial, TrialState.RUNNING)
    for name in ours.params.keys() - theirs.params.keys():
        bounds = ours.distributions[name]
        server.set_trial_param(trial, name, bounds.to_internal_repr(ours.params[name]), bounds)
    for step in ours.intermediate_values.keys() - theirs.intermediate_values.keys():
        server.set_trial_intermediate_value(trial, step, ours.intermediate_values[step])
    for key, value in ours.user_attrs.items():
        if key not in theirs.user_attrs or theirs.user_attrs[key] != value:
            server.set_trial_user_attr(trial, key, value)
    for key in ours.system_attrs.keys() - theirs.system_attrs.keys():
        server.set_trial_system_attr(trial, key, ours.system_attrs[key])
    if ours.state.is_finished():
        server.set_trial_state_values(trial, ours.state, ours.values)
