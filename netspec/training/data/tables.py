from pathlib import Path


def read_csv(path, label_column, task):
    raise NotImplementedError
