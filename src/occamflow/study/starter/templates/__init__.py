"""The templates. Each is a function from a `Chooser` of columns to the `Outline` of a study."""
