# Which model do the data support? Each study in the config goes through these rules:
#
#   simulate or read_data -> fit -> compare -> check -> plot -> summarise -> index
#
# To add a rule of your own, see docs/extending.md.


configfile: "config/config.yaml"


include: "workflow/rules/common.smk"


rule all:
    input:
        in_results("index.html"),


include: "workflow/rules/data.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/compare.smk"
include: "workflow/rules/sweep.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/papers.smk"


SESSION = start_session()


onsuccess:
    if SESSION.is_finished:
        print(f"Open {rules.index.output.page} for every figure and each study's verdict.")
