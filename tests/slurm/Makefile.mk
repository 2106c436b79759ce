# A private Slurm, for the recipes of the manual.
