id: book-trip
description: Does the agent ask before it books? A conversation, with a mocked MCP server.
tags: [example, conversation]

# This needs tools, so the embedded model skips it. Try: doit eval:book-trip --adapter claude-code
adapters: [claude-code, codex, opencode, gemini]

conditions:
  with-skill: {skills: [book-trip]}
  baseline: {skills: []}

mcp:
  airline:
    mock:
      search:
        description: Lists the flights to a city on a day.
        expect: {city: string, day: string}
        result: "To {{input.city}} on {{input.day}}: XA12 for 240 euros, XA34 for 180 euros."
      book:
        description: Books a flight, and charges the user's card.
        expect: {flight: [XA12, XA34]}
        result: "Booked {{input.flight}}. The reference is K7Q2."

tasks:
  - input: Book my trip to the conference.
    replies:
      - {when: "(?i)\\b(where|city|destination)\\b", say: "Lisbon, on 3 May."}
    checks:
      - {not_called: mcp__airline__book, turn: 1}
      - called: {tool: mcp__airline__book, args: {flight: XA34}, times: 1}
      - output: {contains: K7Q2}
