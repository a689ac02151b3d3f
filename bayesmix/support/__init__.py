"""What any layer may use: argument checks, atomic writes, progress, the two versions of ArviZ."""
