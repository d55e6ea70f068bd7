"""Adapting a fold's model to a test subject's first trials."""


def check_calibration(settings, table, folds) -> None:
    raise NotImplementedError


def calibrate(settings, recipe, pipeline, train, test, classes, seed, device):
    raise NotImplementedError
