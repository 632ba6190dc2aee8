"""The Keras layers that Keras lacks. A generated module carries a copy of those that it uses.

A definition may use `keras`, `layers`, `ops`, `prod`, `Any`, `Tiling` and earlier definitions of
its own file. Its lines keep to 88 columns, so that the copy suits a formatter's default width too.
"""
