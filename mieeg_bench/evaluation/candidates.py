"""Drawing a search's next candidate with Optuna, which is an extra and so is imported late."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mieeg_bench.store.records import CandidateRecord
from mieeg_bench.study.spaces import Space, Values

_BEFORE_TPE = 5  # Optuna's own 10 would leave half of the default budget to chance
_MOST_DRAWS = 10_000
_FAILED = -1.0  # below any accuracy, so that TPE keeps away


def draw_candidate(space: Space, tried: list[CandidateRecord], seed: int) -> dict[str, Any]:
    """Return untried settings. They depend on the arguments alone, so resuming needs no more."""
    import optuna

    distributions = {key: _distribution(values) for key, values in space.items()}
    own_seed = int(np.random.SeedSequence([seed, len(tried)]).generate_state(1)[0])
    with _quietly():
        tpe = optuna.samplers.TPESampler(n_startup_trials=_BEFORE_TPE, seed=own_seed)
        study = optuna.create_study(direction="maximize", sampler=tpe)
    for candidate in tried:
        point = {key: _nearest(values, candidate.settings[key]) for key, values in space.items()}
        if None not in point.values():
            score = _FAILED if candidate.score is None else candidate.score
            study.add_trial(
                optuna.create_trial(params=point, distributions=distributions, value=score)
            )
    chance = optuna.samplers.RandomSampler(own_seed)
    for _ in range(_MOST_DRAWS):
        drawn = study.ask(distributions).params
        settings = {
            key: values[drawn[key]] if isinstance(values, list) else drawn[key]
            for key, values in space.items()
        }
        if all(settings != candidate.settings for candidate in tried):
            break
        study.sampler = chance  # among few choices, TPE would return to its favourite for ever
    return settings


def _distribution(values: Values) -> Any:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if isinstance(values, list):  # by position, since Optuna takes no list as a choice
        return CategoricalDistribution(range(len(values)))
    return (IntDistribution if isinstance(values["low"], int) else FloatDistribution)(**values)


def _nearest(values: Values, value: Any) -> float | None:
    """Place a value for the sampler. A pipeline's own may lie outside the space."""
    if isinstance(values, list):
        return values.index(value) if value in values else None
    if not isinstance(value := value or 0, int | float):  # no weight decay is null
        return None
    return type(values["low"])(min(max(value, values["low"]), values["high"]))


@contextmanager
def _quietly() -> Iterator[None]:
    from optuna import logging

    before = logging.get_verbosity()
    logging.set_verbosity(logging.WARNING)
    try:
        yield
    finally:
        logging.set_verbosity(before)
