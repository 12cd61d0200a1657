# Use with --workflow-profile slurm. It takes the place of profiles/default, so repeats its keys.
executor: slurm
jobs: 100  # in the queue at once
retries: 2  # for a job that is cancelled or loses its node
keep-going: true
latency-wait: 60  # for a shared file system to show what a node wrote
scheduler: greedy
rerun-incomplete: true
nolock: true
