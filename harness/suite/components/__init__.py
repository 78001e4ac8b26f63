"""What a condition gives the agent.

links         the paths that a file's text names
named_parts   the parts of its plugin that a skill calls for
surroundings  the files around the skills, each looked at once
needs         what a skill needs from outside its folder
placing       where those files go in a workspace
kinds         each kind of component: its files, and its part of the key
finding       the plugin that a condition names
layout        a condition's components together, under one agent
invocation    naming a skill in the prompt, as its user would
"""
