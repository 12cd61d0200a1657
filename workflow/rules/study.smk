# The rules of each study. They are made in a loop because a study decides its own outputs.
# `fingerprint` stands in for the user's files as inputs: it changes with the contents of the
# study, its data, its functions or the package, whatever their dates.
for study, planned in PLAN.runs.items():

    rule:
        name:
            f"{study}_data"
        output:
            planned.layout.data,
            planned.stamp,
        log:
            planned.layout.log("data"),
        params:
            study=study,
            fingerprint=planned.fingerprint,
        run:
            steps.data(PLAN.runs[params.study], log[0])

    # One job fits a whole family, because its members share their factorisation.
    for family, models in planned.families.items():

        rule:
            name:
                f"{study}_fit_{family}"
            input:
                planned.layout.data,
            output:
                [planned.fits[model] for model in models],
            log:
                planned.layout.log(f"fit_{family}"),
            params:
                study=study,
                family=family,
                fingerprint=planned.fingerprint,
            run:
                steps.fit(PLAN.runs[params.study], params.family, log[0])

    rule:
        name:
            f"{study}_compare"
        input:
            list(planned.fits.values()),
        output:
            planned.tables,
        log:
            planned.layout.log("compare"),
        params:
            study=study,
            fingerprint=planned.fingerprint,
        run:
            steps.compare(PLAN.runs[params.study], log[0])

    rule:
        name:
            f"{study}_plot"
        input:
            planned.stored,
        output:
            planned.figures,
        log:
            planned.layout.log("plot"),
        params:
            study=study,
            fingerprint=planned.fingerprint,
        run:
            steps.plot(PLAN.runs[params.study], log[0])

    rule:
        name:
            f"{study}_summarise"
        input:
            planned.stored,
            planned.figures,
        output:
            planned.layout.summaries,
        log:
            planned.layout.log("summarise"),
        params:
            study=study,
            fingerprint=planned.fingerprint,
        run:
            steps.summarise(PLAN.runs[params.study], log[0])
