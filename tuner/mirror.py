"""The study in PostgreSQL, for a team's dashboard.

`study.db` stays the original, and this copy follows it trial for trial. So a run neither waits for
the server nor loses anything when that is down, and its folder opens without a password. Trials
that are enqueued on the server travel the other way.
"""

import re
import secrets
import time
from collections.abc import Callable
from typing import Self

import optuna
import sqlalchemy
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from studies.errors import InputError, RunError
from studies.messages import log
from tuner.folder import DATABASE_ERRORS, STUDY_NAME, RunFolder
from tuner.records import ENQUEUED

NAME = "mirror"  # The study's attribute with its name on the server.
SOURCE = "enqueued_on_server_as"  # A trial's attribute with its number there.
TIMEOUT_SECONDS = 3
RETRY_SECONDS = 10.0
CLOSING_SECONDS = 120.0
EXAMPLE = "postgresql://USER@HOST/DATABASE"


class Mirror:
    def __init__(self, url: str, folder: RunFolder) -> None:
        self._url, self._folder = _parse(url), folder
        self._place = f"the database {self._url.database} at {self._url.host or 'this machine'}"
        self._settled = 0
        """The first so many trials are finished on both sides."""
        self._down_since: float | None = None
        self._announced = False

    def __enter__(self) -> Self:
        limits = {"connect_timeout": TIMEOUT_SECONDS, "tcp_user_timeout": 3_000 * TIMEOUT_SECONDS}
        try:
            self._server = optuna.storages.RDBStorage(
                self._url.render_as_string(hide_password=False),
                engine_kwargs={"pool_pre_ping": True, "connect_args": limits},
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

    def update(self, local: BaseStorage) -> bool:
        """Whether the server now has all of the study. While it is down, it is asked seldom."""
        if self._down_since is not None and time.monotonic() - self._down_since < RETRY_SECONDS:
            return False
        study = local.get_study_id_from_name(STUDY_NAME)
        try:
            self._exchange(local, study)
        except (*DATABASE_ERRORS, KeyError, optuna.exceptions.UpdateFinishedTrialError) as error:
            if self._down_since is None:
                cause = self._cause(error)
                log.warning("The run goes on, but %s is not following (%s).", self._place, cause)
            self._down_since, self._settled = time.monotonic(), 0
            return False
        if self._down_since is not None:
            log.info("Now %s has caught up.", self._place)
        self._down_since = None
        return True

    def finish(self, local: BaseStorage, stopping: Callable[[], bool] = lambda: False) -> None:
        if STUDY_NAME not in optuna.get_all_study_names(local):
            return
        end = time.monotonic() + CLOSING_SECONDS
        while not self.update(local) and not stopping():
            if time.monotonic() > end:
                raise RunError(
                    f"{self._folder.path} is whole, but {self._place} lacks its end; repeat the "
                    "command once that is back"
                )
            time.sleep(0.25)

    def _exchange(self, local: BaseStorage, study: int) -> None:
        """It can be cut off anywhere and begun again."""
        server, copy = self._server, self._copy(local, study)
        theirs = _trials(server, copy, self._settled)
        ours = _trials(local, study, self._settled)
        if _have_parted(ours, theirs):  # Two copies of one run folder have both gone on.
            local.set_study_user_attr(study, NAME, self._new_name())
            self._settled, self._announced = 0, False
            return self._exchange(local, study)

        if enqueued := [trial for trial in theirs if trial.state == TrialState.WAITING]:
            _take(local, study, enqueued, ours)
            ours = _trials(local, study, self._settled)
        for index, trial in enumerate(ours):
            if index >= len(theirs):
                server.create_new_trial(copy, trial)
            elif not theirs[index].state.is_finished():
                _bring_up(server, copy, theirs[index], trial)
        known = server.get_study_user_attrs(copy)
        for key, value in local.get_study_user_attrs(study).items():
            if known.get(key) != value:
                server.set_study_user_attr(copy, key, value)
        self._settled += next(
            (i for i, t in enumerate(ours) if not t.state.is_finished()), len(ours)
        )
        return None

    def _copy(self, local: BaseStorage, study: int) -> int:
        if (name := local.get_study_user_attrs(study).get(NAME)) is None:
            local.set_study_user_attr(study, NAME, name := self._new_name())
        try:
            copy = self._server.get_study_id_from_name(name)
        except KeyError:
            copy, self._settled = (
                self._server.create_new_study(local.get_study_directions(study), name),
                0,
            )
        if not self._announced:
            for key, value in local.get_study_system_attrs(study).items():
                self._server.set_study_system_attr(copy, key, value)
            log.info("The study is %s in %s.", name, self._place)
            self._announced = True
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


def _trials(storage: BaseStorage, study: int, first: int) -> list[FrozenTrial]:
    numbers = range(first, storage.get_n_trials(study))
    return [storage.get_trial(_identity(storage, study, number)) for number in numbers]


def _have_parted(ours: list[FrozenTrial], theirs: list[FrozenTrial]) -> bool:
    if any(trial.state != TrialState.WAITING for trial in theirs[len(ours) :]):
        return True
    return any(
        not other.params.items() <= own.params.items()
        or (other.values is not None and own.values != other.values)
        for own, other in zip(ours, theirs, strict=False)
    )


def _take(
    local: BaseStorage, study: int, enqueued: list[FrozenTrial], ours: list[FrozenTrial]
) -> None:
    """A trial keeps its number, unless we gave that away while the server was down."""
    taken = {trial.user_attrs.get(SOURCE) for trial in ours}
    known = {trial.number: trial.system_attrs.get(ENQUEUED) for trial in ours}
    for trial in enqueued:
        values = trial.system_attrs.get(ENQUEUED, {})
        if trial.number not in taken and known.get(trial.number) != values:
            attributes = trial.user_attrs | {SOURCE: trial.number}
            optuna.load_study(study_name=STUDY_NAME, storage=local).enqueue_trial(
                values, attributes
            )


def _bring_up(server: BaseStorage, copy: int, theirs: FrozenTrial, ours: FrozenTrial) -> None:
    trial = _identity(server, copy, ours.number)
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


def _identity(storage: BaseStorage, study: int, number: int) -> int:
    return storage.get_trial_id_from_study_id_trial_number(study, number)
