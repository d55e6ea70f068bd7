"""Augmenting training trials."""


def check_augment(names, classes=None, ch_names=None) -> None:
    pass
