# Snakemake finds this beside the Snakefile.
force-use-threads: true  # otherwise each job starts a second Snakemake, which takes seconds
scheduler: greedy  # the default solves an integer program for each choice of jobs
rerun-incomplete: true
