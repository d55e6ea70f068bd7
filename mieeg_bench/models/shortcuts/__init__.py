"""Faster routes through plain networks that compute the same function."""

from mieeg_bench.models.shortcuts.switch import speed_up, without_shortcuts

__all__ = ["speed_up", "without_shortcuts"]
