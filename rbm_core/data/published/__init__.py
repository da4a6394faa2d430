"""The data sets that have a name, such as `digits` and `mnist`."""
