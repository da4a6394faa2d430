"""Loading data: from a file or a built-in name to rows of units in 0..1.

`formats` reads a file into a `Table`. `columns` gives each column its role, which makes a `Source`.
`splitting` splits its rows, and `coding` turns their values into units. `loading` runs these steps
and returns the `Dataset` that trials see. Nothing here imports torch.
"""
