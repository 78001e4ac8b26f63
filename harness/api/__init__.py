"""What the command line and the Python API both call. Nothing here prints, or touches signals."""
