# The figures that the config names, each drawn from one study's stored results.
for figure, wanted in PLAN.figures.items():

    rule:
        name:
            figure
        input:
            wanted.run.stored,
        output:
            wanted.files,
        log:
            wanted.log,
        params:
            figure=figure,
            settings=[wanted.kind, wanted.options],
            fingerprint=wanted.run.fingerprint,
        run:
            steps.figure(PLAN.figures[params.figure], log[0])
