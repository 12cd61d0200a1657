# What `occamflow run` and `occamflow verify` give to Snakemake. It has the Snakefile's rules,
# but neither the checkout's config nor any rule that you add there.


include: "rules/common.smk"


rule all:
    input:
        in_results("summary.html" if SETTINGS.occamflow_study else "index.html"),


include: "rules/data.smk"
include: "rules/fit.smk"
include: "rules/compare.smk"
include: "rules/sweep.smk"
include: "rules/report.smk"


if not SETTINGS.occamflow_study:

    include: "rules/papers.smk"


SESSION = start_session()
