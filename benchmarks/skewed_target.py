"""Write a target that is 90% positive: `python -m benchmarks.skewed_target FILE`.

It holds all of Blitzer's positive kitchen reviews, and a ninth as many negative ones.
"""

import sys
from pathlib import Path

from jaxsent.data import builtin, tables

if __name__ == "__main__":
    kitchen = builtin.domain("blitzer", "kitchen", "").labelled()
    rows = [[text, label] for text, label in zip(kitchen.texts, kitchen.labels, strict=True)]
    kept = [row for number, row in enumerate(rows) if row[1] == "positive" or number % 9 == 0]
    tables.write(tables.Table("skewed", ["text", "label"], kept, []), Path(sys.argv[1]))
