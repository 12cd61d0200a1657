# One rule for each job of the plan, since a study decides its own steps and outputs. For a study
# they are data, fit_<model>, compare, plot and summarise, with more for a reference or a sweep.
# A job's stamp says whether it is due, so the dates of its inputs must not (`ancient`).
def described(job, path):
    if path not in job.captions:
        return path
    return report(str(path), caption="../caption.rst", category=job.folder.name or "results")


def doubling(estimate):
    """Estimates are rough, so a cluster's retry asks for more."""
    return lambda wildcards, attempt: estimate * 2 ** (attempt - 1)


for job in SESSION.plan.jobs.values():

    rule:
        name:
            job.name
        input:
            [ancient(str(path)) for earlier in job.after for path in earlier.products],
            SESSION.alarm(job),
        output:
            [described(job, path) for path in job.products],
        message:
            job.name
        log:
            job.log,
        params:
            job=job.name,
            captions={path.name: text for path, text in job.captions.items()},
        resources:
            mem_mb=doubling(job.memory_mb),
            runtime=doubling(job.minutes),
        # Figures come last, to fill a core that would idle.
        priority: int(job.is_numerical)
        run:
            SESSION.perform(params.job)
