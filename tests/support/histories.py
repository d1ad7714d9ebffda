"""Runs a state machine of random histories as a test."""

from hypothesis import HealthCheck, Phase, seed, settings


def as_test_case(machine, *, seeded_with, steps):
    case = seed(seeded_with)(machine).TestCase
    case.settings = settings(
        max_examples=60,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # Shrinking a history takes minutes.
        report_multiple_bugs=False,
    )
    return case
