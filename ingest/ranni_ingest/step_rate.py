"""Catching a step's length that was typed in place of the step rate."""

from ranni_datasets.errors import RanniError


def check_stated_step_hz(step_hz: float | None) -> None:
    if step_hz is not None and 0 < step_hz < 1:
        raise RanniError(
            f"--step-hz is steps a second, and {step_hz:g} is under one. If you meant "
            f"{step_hz:g} seconds a step, pass --step-hz {1 / step_hz:.3g}."
        )
