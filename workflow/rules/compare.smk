# From the fits to the verdict, and whether it holds.


rule entropic_prior:
    """Compare the models under the entropic prior, as its reference narrows and widens."""
    input:
        fits=each("fits/{model}.nc"),
        weights=each("entropy/{model}.nc"),
        outdated=outdated("entropic_prior"),
    output:
        entropy=in_study("entropy.nc"),
    log:
        in_study("logs/entropic_prior.log"),
    params:
        digest=digest("entropic_prior"),
    resources:
        mem_mb=memory_mb("entropic_prior"),
        runtime=minutes("entropic_prior"),
    priority: 1
    run:
        SESSION.perform(steps.entropic_prior, wildcards, input, output)


rule compare:
    """Tabulate the models' probabilities, and average their predictions."""
    input:
        rows=in_study("data.nc"),
        fits=each("fits/{model}.nc"),
        entropy=if_reference("entropy.nc"),
        outdated=outdated("compare"),
    output:
        table=in_study("evidence.nc"),
        csv=in_study("evidence.csv"),
        prediction=in_study("prediction.nc"),
    log:
        in_study("logs/compare.log"),
    params:
        digest=digest("compare"),
    resources:
        mem_mb=memory_mb("compare"),
        runtime=minutes("compare"),
    priority: 1
    run:
        SESSION.perform(steps.compare, wildcards, input, output)


rule check:
    """Test whether the leading models fit, and whether the verdict survives other priors."""
    input:
        table=in_study("evidence.nc"),
        fits=each("fits/{model}.nc"),
        outdated=outdated("check"),
    output:
        checks=in_study("checks.nc"),
    log:
        in_study("logs/check.log"),
    params:
        digest=digest("check"),
    threads: cores("check")
    resources:
        mem_mb=memory_mb("check"),
        runtime=minutes("check"),
    priority: 1
    run:
        SESSION.perform(steps.check, wildcards, input, output, threads)
