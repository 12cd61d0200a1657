"""Reading tables as people save them, with titles, units, notes and totals round the data.

`read.read_table` is the way in. A text file or a worksheet becomes a `Grid` of lines. `header`
finds the names, `lines` and `footer` leave out what is not data, and `breaks` and `totals` refuse
what is in doubt. A "place" is a column's index from 0, and a "loose name" is a header as
`loose_name` simplifies it.
"""
