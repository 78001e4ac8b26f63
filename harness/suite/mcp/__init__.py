"""The MCP servers that a trial's agent is offered: real commands, and mocks."""
