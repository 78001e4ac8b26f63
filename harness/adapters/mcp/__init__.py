"""Serving a trial's MCP servers.

The harness holds the servers, and the agent starts only a `relay` to each. So no mock's answers and no
server's variables lie where the agent works, and a server is known to run before the agent is paid for.
"""
