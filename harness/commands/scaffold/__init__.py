"""What `init` writes. Each module decides on its steps, and `steps` carries them out."""
