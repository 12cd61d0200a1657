# One job for each model. Numbers have priority over figures, which fill any idle core.


rule fit:
    """Compute one model's evidence on data.nc, and draw from its posterior."""
    input:
        data=model_data("fit"),
        outdated=outdated("fit"),
    output:
        fit=in_study("fits/{model}.nc"),
    log:
        in_study("logs/fit_{model}.log"),
    params:
        digest=digest("fit"),
    threads: cores("fit")
    resources:
        mem_mb=memory_mb("fit"),
        runtime=minutes("fit"),
    priority: 1
    run:
        SESSION.perform(steps.fit, wildcards, input, output, threads)


rule entropy:
    """Compute one model's entropic weight, in a study that has a reference."""
    input:
        data=model_data("entropy"),
        outdated=outdated("entropy"),
    output:
        weight=in_study("entropy/{model}.nc"),
    log:
        in_study("logs/entropy_{model}.log"),
    params:
        digest=digest("entropy"),
    resources:
        mem_mb=memory_mb("entropy"),
        runtime=minutes("entropy"),
    priority: 1
    run:
        SESSION.perform(steps.entropy, wildcards, input, output)
