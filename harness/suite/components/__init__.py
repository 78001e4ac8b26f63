"""What a condition gives the agent.

withheld    the secrets and earlier gradings that no agent is given
plugins     a plugin's manifest and its parts
links       the paths that a file's text names
named_parts which of those parts a skill calls for
surroundings  the files around the skills, each looked at once
needs       what a skill needs from outside its folder
placing     where those files go in a workspace
kinds       each kind of component: its files, and its part of the key
finding     the plugin that a condition names
layout      a condition's components together, under one agent
invocation  naming a skill in the prompt, as its user would
"""
