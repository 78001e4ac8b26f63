"""Agents and judges: the protocol, the registry, and one file for each."""
