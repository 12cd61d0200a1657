# Figures and summaries, from stored results only. evidence.nc stands for the data, fits and
# weights behind it, which these rules read too.


rule plot:
    """Draw one kind of figure of a study."""
    input:
        table=in_study("evidence.nc"),
        prediction=in_study("prediction.nc"),
        checks=in_study("checks.nc"),
        outdated=outdated("plot"),
    output:
        png=in_study("figures/{kind}.png"),
        pdf=in_study("figures/{kind}.pdf"),
    log:
        in_study("logs/plot_{kind}.log"),
    wildcard_constraints:
        kind=one_of(KINDS),
    params:
        digest=digest("plot"),
    resources:
        mem_mb=memory_mb("plot"),
        runtime=minutes("plot"),
    run:
        SESSION.perform(steps.plot, wildcards, input, output)


rule plot_sweep:
    """Draw one view of a study's sweep or recovery."""
    input:
        grid=sweep_or_recovery,
        outdated=outdated("plot_sweep"),
    output:
        png=report(in_study("figures/{view}.png"), "../caption.rst", STUDY_CATEGORY),
        pdf=in_study("figures/{view}.pdf"),
    log:
        in_study("logs/plot_sweep_{view}.log"),
    wildcard_constraints:
        view="sweep_[^/]+|true_model|recovery",
    params:
        digest=digest("plot_sweep"),
        caption=view_caption,
    resources:
        mem_mb=memory_mb("plot_sweep"),
        runtime=minutes("plot_sweep"),
    run:
        SESSION.perform(steps.plot_sweep, wildcards, input, output)


rule summarise:
    """Write a study's verdict, with its checks and figures."""
    input:
        table=in_study("evidence.nc"),
        checks=in_study("checks.nc"),
        grids=each("{experiment}.nc"),
        winners=if_by("winners.csv"),
        figures=each("figures/{kind}.{form}"),
        views=each("figures/{view}.{form}"),
        outdated=outdated("summarise"),
    output:
        page=report(in_study("summary.html"), "../caption.rst", STUDY_CATEGORY),
        markdown=in_study("summary.md"),
        latex=in_study("evidence.tex"),
        parameters=in_study("parameters.tex"),
    log:
        in_study("logs/summarise.log"),
    params:
        digest=digest("summarise"),
        caption="The evidence summary.",
    resources:
        mem_mb=memory_mb("summarise"),
        runtime=minutes("summarise"),
    run:
        SESSION.perform(steps.summarise, wildcards, input, output)
