"""The built-in adapters, one file for each. `local` and `kiro` keep their larger parts in files beside it."""
