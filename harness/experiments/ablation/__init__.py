"""`ablate`: which parts of a skill its effect rests on.

`parts` cuts the skill up, `search` decides what to remove next, `trials` pays for that, and `outcome` concludes.
"""
