"""Run folders. The modules here read one, of either harness; each sub-package is one job done with them."""
