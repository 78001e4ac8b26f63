"""Agents and judges: adapters, workspaces and process control."""
