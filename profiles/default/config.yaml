# Snakemake finds this beside the Snakefile.
force-use-threads: true  # otherwise each job starts a second Snakemake, which takes seconds
scheduler: greedy  # the default solves an integer program for each choice of jobs
rerun-incomplete: true
rerun-triggers: [mtime]  # each job's stamp covers its settings, data and code
nolock: true  # occamflow takes a lock that cannot outlive a killed run
