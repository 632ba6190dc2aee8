"""The grammar, the syntax tree, the parser and the formatter."""

KEYWORDS = (
    *("net", "block", "use", "let", "if", "else", "for", "in", "repeat", "branch", "from"),
    *("expect", "and", "or", "not", "true", "false", "here"),
)
