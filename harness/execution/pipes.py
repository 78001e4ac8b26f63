ThreadedPipes = None  # TRANSITIONAL: delete this file
