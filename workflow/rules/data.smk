# Each study's data.nc holds the rows and columns that its models use.


rule simulate:
    """Draw the data of a study that gives a recipe for them."""
    input:
        sources=study_files,
        outdated=outdated("simulate"),
    output:
        data=in_study("data.nc"),
    log:
        in_study("logs/simulate.log"),
    wildcard_constraints:
        study=one_of(SIMULATED),
    params:
        digest=digest("simulate"),
    resources:
        mem_mb=memory_mb("simulate"),
        runtime=minutes("simulate"),
    priority: 1
    run:
        SESSION.perform(steps.simulate, wildcards, input, output)


rule read_data:
    """Read the data of any other study, from its table or its own values."""
    input:
        sources=study_files,
        outdated=outdated("read_data"),
    output:
        data=in_study("data.nc"),
    log:
        in_study("logs/read_data.log"),
    wildcard_constraints:
        study=one_of(name for name in STUDIES if name not in SIMULATED),
    params:
        digest=digest("read_data"),
    resources:
        mem_mb=memory_mb("read_data"),
        runtime=minutes("read_data"),
    priority: 1
    run:
        SESSION.perform(steps.read_data, wildcards, input, output)
