"""The formats of the bash harness and of earlier releases, each converted once, when a folder is read."""
