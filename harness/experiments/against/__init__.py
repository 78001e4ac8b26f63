"""`--against`: did this edit make it worse?

history   the merge base, and the files as they were there
sorting   which definitions the edit changed, made new or left untouched
plans     the trials that compare the two versions, and the rows that tell of it
"""
