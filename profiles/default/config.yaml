# Snakemake finds this beside the Snakefile.
force-use-threads: true  # otherwise each job starts a second Snakemake, which takes seconds
scheduler: greedy  # the default solves an integer program for each choice of jobs
ignore-incomplete: true  # a job's stamp is written last, so one that has it is complete
rerun-triggers: [mtime]  # each job's stamp covers its settings, data and code
nolock: true  # occamflow takes a lock that cannot outlive a killed run
quiet: [reason]  # it lists every input
max-checksum-file-size: 0  # stamps make them needless, and each output would repeat its inputs'
max-jobs-per-timespan: 10000/10s  # the scheduler wakes once in each timespan for every job so far
