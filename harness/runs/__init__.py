"""Run folders, bundles and comparisons."""
