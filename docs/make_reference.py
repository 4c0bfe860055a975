"""Prints reference.md from the registry of measures: python docs/make_reference.py > docs/reference.md"""

import gazeload

print("# Feature reference\n")
print("Generated from the registry by `docs/make_reference.py`. [Features](features.md) explains the terms.")
for group, measures in gazeload.list_features().groupby("group", sort=False):
    print(f"\n## {group}\n\n| Measure | Definition | Unit | Levels | Needs | Source |\n|{'---|' * 6}")
    for measure in measures.itertuples():
        levels = "all" if measure.levels.count(",") == 3 else measure.levels
        cells = [
            f"`{measure.measure}`",
            measure.description,
            measure.unit,
            levels,
            measure.inputs,
            measure.source,
        ]
        print(f"| {' | '.join(cells)} |")
