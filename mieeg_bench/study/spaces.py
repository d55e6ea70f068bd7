"""The settings that a search may change."""


def resolve_space(recipe, choice):
    return {}
