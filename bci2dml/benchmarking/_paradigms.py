"""The paper's band, window and classes, as MOABB paradigms."""

from collections.abc import Sequence
from copy import copy
from typing import Any, ClassVar

import mne
from moabb.datasets.base import BaseDataset
from moabb.datasets.bids_interface import StepType
from moabb.datasets.preprocessing import FixedPipeline, NamedFunctionTransformer
from moabb.paradigms.motor_imagery import (
    BaseMotorImagery,
    LeftRightImagery,
    MotorImagery,
)

from .._warnings import warn
from ..datasets import BCI3IIIa, BCI3IVa, BCI4IIa
from ._loading import cue_time

_BAND = (8, 30)  # Hz
_ORDER = 5


class _PaperParadigm(BaseMotorImagery):
    _class_choices: ClassVar[tuple[tuple[str, ...], ...]]  # in order of preference

    def __init__(
        self,
        *,
        tmin: float = 1,
        tmax: float = 2,
        channels: Sequence[str] | None = None,
        resample: float | None = None,
        scorer: Any = None,
    ) -> None:
        super().__init__(
            filters=[list(_BAND)],
            tmin=tmin,
            tmax=tmax,
            channels=channels,
            resample=resample,
            scorer=scorer,
        )
        self._warned: set[str] = set()

    @property
    def datasets(self) -> list[BaseDataset]:
        """Those of the three competitions that have the classes."""
        return [d for d in (BCI3IIIa(), BCI3IVa(), BCI4IIa()) if self.is_valid(d)]

    def is_valid(self, dataset: BaseDataset) -> bool:
        """Tell whether ``dataset`` is of motor imagery and has the classes."""
        return dataset.paradigm == "imagery" and bool(self._classes(dataset))

    def used_events(self, dataset: BaseDataset) -> dict[str, int]:
        """Return the names and codes of the classes that are taken from a dataset."""
        if not self.is_valid(dataset):
            wanted = " or ".join(map(str, self._class_choices))
            raise ValueError(
                f"The paradigm needs the motor-imagery classes {wanted}, but "
                f"{dataset.code} has {tuple(dataset.event_id)}."
            )
        return {name: dataset.event_id[name] for name in self._classes(dataset)}

    def make_process_pipelines(
        self, dataset: BaseDataset, *args: Any, **kwargs: Any
    ) -> list[FixedPipeline]:
        """Return MOABB's preprocessing, with the paper's filter and window in it."""
        self._check_window(dataset)
        # MOABB counts from the start of the dataset's interval, and keeps both ends.
        shifted, lead = copy(self), cue_time(dataset) - dataset.interval[0]
        shifted.tmin, shifted.tmax = self.tmin + lead, self.tmax + lead
        (steps,) = BaseMotorImagery.make_process_pipelines(
            shifted, dataset, *args, **kwargs
        )
        name = "Butterworth, order {}, {} to {} Hz".format(_ORDER, *_BAND)
        bandpass = NamedFunctionTransformer(_bandpass, display_name=name)
        place, _ = steps.find_steps(StepType.RAW)[-1]  # MOABB's own filter
        steps.remove_step(index=place).insert_step(StepType.RAW, bandpass, index=place)
        for _, epoching in steps.find_steps(StepType.EPOCHS):
            step = NamedFunctionTransformer(_drop_end, display_name="Drop last sample")
            epoching.insert_step("half open", step, index=1)  # before any resampling
        return [steps]

    def _classes(self, dataset: BaseDataset) -> tuple[str, ...]:
        offered = set(dataset.event_id)
        return next((c for c in self._class_choices if offered.issuperset(c)), ())

    def _check_window(self, dataset: BaseDataset) -> None:
        start, stop = (time - cue_time(dataset) for time in dataset.interval)
        outside = self.tmin < start or self.tmax > round(stop, 2)
        if outside and dataset.code not in self._warned:
            self._warned.add(dataset.code)
            warn(
                f"MOABB puts the task of {dataset.code} at {start:g} to {stop:g} s "
                f"after the cue, and the window is {self.tmin:g} to {self.tmax:g} s. "
                "To decode the task alone, choose tmin and tmax within it."
            )


class PaperTwoClass(_PaperParadigm):
    """The protocol of the paper's Table 5.

    The continuous signal is filtered once, at 8–30 Hz with a zero-phase Butterworth
    filter of order 5. The classes are left hand against right hand or, where there is
    no left hand (III-IVa), right hand against feet.

    Parameters
    ----------
    tmin, tmax : float
        The window ``[tmin, tmax)``, in seconds from the cue.
    channels : list of str or None
        The channels to keep; None for all EEG channels.
    resample : float or None
        A new sampling rate in Hz.
    scorer : str, callable or None
        As in MOABB's paradigms. None is accuracy, as in the paper.
    """

    _class_choices = (("left_hand", "right_hand"), ("right_hand", "feet"))


class PaperFourClass(_PaperParadigm):
    """The paper's filter and window on left hand, right hand, feet and tongue.

    Parameters
    ----------
    tmin, tmax : float
        The window ``[tmin, tmax)``, in seconds from the cue.
    channels : list of str or None
        The channels to keep; None for all EEG channels.
    resample : float or None
        A new sampling rate in Hz.
    scorer : str, callable or None
        As in MOABB's paradigms. None is accuracy.
    """

    _class_choices = (("left_hand", "right_hand", "feet", "tongue"),)


def leaderboard_paradigm(n_classes: int) -> BaseMotorImagery:
    """Return MOABB's own paradigm for the two hands, or for four classes."""
    return LeftRightImagery() if n_classes == 2 else MotorImagery(n_classes=n_classes)


def _bandpass(raw: mne.io.BaseRaw) -> mne.io.BaseRaw:
    design = {"order": _ORDER, "ftype": "butter", "output": "sos"}
    return raw.filter(*_BAND, "data", method="iir", iir_params=design, verbose=False)


def _drop_end(epochs: mne.BaseEpochs) -> mne.BaseEpochs:
    return epochs.crop(tmax=epochs.times[-2], verbose=False)
