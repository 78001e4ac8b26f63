"""The graders of `claude plugin eval` cases, and the score that they give a trial."""
