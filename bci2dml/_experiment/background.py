"""Fits in a process of their own, so that no trial waits for one."""

import signal
from collections.abc import Iterable
from concurrent.futures import Future
from copy import copy

from .._live.learner import Learned, Learner, Trial
from .._runner.pool import new_executor


class BackgroundLearner:
    """The trials stay here, so a process that dies or is renewed loses none."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._executor = learner, new_executor()
        # Its first job loads the libraries, while the cap is being fixed.
        self._job: Future[Learned] | None = self._executor.submit(_learn, copy(learner))
        self._has_news = False

    @property
    def is_busy(self) -> bool:
        """Whether some trials have not been learned from yet."""
        return self._job is not None or self._has_news

    def add(self, trials: Iterable[Trial]) -> None:
        """Keep trials for the next fit."""
        self._learner.add(trials)
        self._has_news = True

    def poll(self) -> Learned | None:
        """Return a fit that has finished, and start the next."""
        learned = None
        try:
            if self._job is not None and self._job.done():
                job, self._job = self._job, None
                learned = job.result()
            if self._job is None and self._has_news:
                self._has_news = False
                self._job = self._executor.submit(_learn, copy(self._learner))
        except Exception as error:  # the session must go on, with the last model
            self.close()
            self._executor = new_executor()
            return Learned(failure=f"The decoder could not learn: {error!r}")
        return learned

    def close(self) -> None:
        """End the process."""
        self._executor.shutdown(kill_workers=True)


def _learn(learner: Learner) -> Learned:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command itself
    return learner.learn()
