"""The code behind the rules in workflow/rules.

`plan` reads the config's studies and lists their jobs, `steps` holds what each rule does, and
`session` runs the steps in worker processes and records what they made.
"""
