"""Readers of the traces that other programs write, one module for each format.

A record is one of a program's JSON objects. `recognises` and `to_events` serve `ingest`; `read` a live call.
"""
