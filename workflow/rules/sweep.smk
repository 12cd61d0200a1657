# An {experiment} is a study's sweep or its recovery. Its points are solved in batches, which are
# kept, so that a killed or widened sweep computes only what it lacks.


rule batch:
    """Simulate, fit and compare at some of the points, straight from the study."""
    input:
        outdated=outdated("batch"),
    output:
        batch=in_study(".occamflow/{experiment}/{batch}.npz"),
    log:
        in_study("logs/batch_{experiment}_{batch}.log"),
    wildcard_constraints:
        experiment="sweep|recovery",
    params:
        digest=digest("batch"),
    resources:
        mem_mb=memory_mb("batch"),
        runtime=minutes("batch"),
    priority: 1
    run:
        SESSION.perform(steps.batch, wildcards, input, output)


rule gather:
    """Join the batches into sweep.nc or recovery.nc."""
    input:
        batches=each(".occamflow/{experiment}/{batch}.npz"),
        outdated=outdated("gather"),
    output:
        grid=in_study("{experiment}.nc"),
    log:
        in_study("logs/gather_{experiment}.log"),
    wildcard_constraints:
        experiment="sweep|recovery",
    params:
        digest=digest("gather"),
    resources:
        mem_mb=memory_mb("gather"),
        runtime=minutes("gather"),
    priority: 1
    run:
        SESSION.perform(steps.gather, wildcards, input, output)


rule winners:
    """List the most probable model of each group of a study with `by`, and its parameters."""
    input:
        grid=in_study("sweep.nc"),
        outdated=outdated("winners"),
    output:
        csv=in_study("winners.csv"),
    log:
        in_study("logs/winners.log"),
    params:
        digest=digest("winners"),
    resources:
        mem_mb=memory_mb("winners"),
        runtime=minutes("winners"),
    run:
        SESSION.perform(steps.winners, wildcards, input, output)
