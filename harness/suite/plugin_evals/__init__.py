"""Cases in the format of `claude plugin eval`. Each becomes a definition of one task."""
