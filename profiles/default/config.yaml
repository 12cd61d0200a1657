# Snakemake finds this beside the Snakefile.
force-use-threads: true  # otherwise each job starts a second Snakemake, which takes seconds
scheduler: greedy  # the default solves an integer program for each choice of jobs
ignore-incomplete: true  # a job's stamp is written last, so one that has it is complete
rerun-triggers: [mtime]  # each job's stamp covers its settings, data and code
nolock: true  # occamflow takes a lock that cannot outlive a killed run
quiet: [reason]  # it lists every input
