"""What a column of numbers holds, judged from its values: measurements, or something else."""
