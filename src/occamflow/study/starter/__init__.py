"""Writing a first study for a table, for `occamflow init`.

`table_profile` reads the table with no study to go by. A template asks the `chooser` for its
columns and returns an `Outline`, which `outline` writes as commented YAML. `text` is the way in.
"""
