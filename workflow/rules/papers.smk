# What lies beside the studies' folders: the papers' figures and claims, the config's own figures,
# and the page that shows everything. The papers' code is in workflow/scripts/papers.


rule solve_maxent:
    """Find the distributions and updates that maximum entropy gives."""
    input:
        outdated=outdated("solve_maxent"),
    output:
        distributions=in_results("maxent.nc"),
    log:
        in_results("logs/solve_maxent.log"),
    params:
        digest=digest("solve_maxent"),
    resources:
        mem_mb=memory_mb("solve_maxent"),
        runtime=minutes("solve_maxent"),
    run:
        SESSION.perform(papers.steps.solve_maxent, wildcards, input, output)


rule paper_figure:
    """Draw one figure of the papers."""
    input:
        numbers=paper_figure_numbers,
        outdated=outdated("paper_figure"),
    output:
        png=report(in_results("figures/{figure}.png"), "../caption.rst", "Figures"),
        pdf=in_results("figures/{figure}.pdf"),
    log:
        in_results("logs/paper_figure_{figure}.log"),
    wildcard_constraints:
        figure=one_of(PAPER_FIGURES),
    params:
        digest=digest("paper_figure"),
        caption=figure_caption,
    resources:
        mem_mb=memory_mb("paper_figure"),
        runtime=minutes("paper_figure"),
    run:
        SESSION.perform(papers.steps.paper_figure, wildcards, input, output)


rule claims:
    """Set the papers' quantitative statements beside what we compute."""
    input:
        numbers=claims_numbers,
        outdated=outdated("claims"),
    output:
        table=in_results("claims.csv"),
        page=report(in_results("claims.html"), "../caption.rst", "Claims"),
    log:
        in_results("logs/claims.log"),
    params:
        digest=digest("claims"),
        caption="The papers' quantitative statements, beside what we compute.",
    resources:
        mem_mb=memory_mb("claims"),
        runtime=minutes("claims"),
    run:
        SESSION.perform(papers.steps.claims, wildcards, input, output)


rule figure:
    """Draw one of the config's own figures."""
    input:
        numbers=figure_numbers,
        outdated=outdated("figure"),
    output:
        png=report(in_results("figures/{figure}.png"), "../caption.rst", "Figures"),
        pdf=in_results("figures/{figure}.pdf"),
    log:
        in_results("logs/figure_{figure}.log"),
    wildcard_constraints:
        figure=one_of(SETTINGS.figures),
    params:
        digest=digest("figure"),
        caption=figure_caption,
    resources:
        mem_mb=memory_mb("figure"),
        runtime=minutes("figure"),
    run:
        SESSION.perform(steps.figure, wildcards, input, output)


rule index:
    """Show every figure, and each study's verdict, on one page."""
    input:
        summaries=expand(in_study("summary.html"), study=STUDIES),
        figures=figure_files([*PAPER_FIGURES, *SETTINGS.figures]),
        claims=[in_results("claims.csv")] if papers.jobs.topics(PLAN) else [],
        outdated=outdated("index"),
    output:
        page=in_results("index.html"),
    log:
        in_results("logs/index.log"),
    params:
        digest=digest("index"),
    resources:
        mem_mb=memory_mb("index"),
        runtime=minutes("index"),
    run:
        SESSION.perform(papers.steps.index, wildcards, input, output)


# A figure that the command line names, as in `snakemake gull_fig3`, is a target.
for target in [*PAPER_FIGURES, *SETTINGS.figures]:
    if target in sys.argv and not is_rule(target):

        rule:
            name:
                target
            input:
                figure_files([target]),
