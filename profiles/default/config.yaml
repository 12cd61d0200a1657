# Snakemake finds this beside the Snakefile. All its rerun triggers are on.
force-use-threads: true  # otherwise each job starts a second Snakemake, which takes seconds
scheduler: greedy  # the default solves an integer program for each choice of jobs
scheduler-subsample: 100  # or it weighs every waiting job again whenever one ends
rerun-incomplete: true  # so that the same command finishes a killed run
nolock: true  # occamflow takes a lock that cannot outlive a killed run
max-jobs-per-timespan: 10000/10s  # the scheduler wakes once in each timespan for every job so far
