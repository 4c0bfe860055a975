"""The default search on ICPC's real features, with simulated labels that follow reading time alone.

Each study gives the Shapley share of the group `time`, and the three answers.
"""

import logging

import numpy as np
import pandas as pd
from scipy.stats import zscore

import gazeload
from measuring import icpc_parser, public_study
from planted_labels import TIME


def main() -> None:
    given, rows = icpc_parser(__doc__).parse_args(), []
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    with public_study("icpc2022", given.source) as study:
        table = gazeload.extract_features(study, "fragment").filter(regex="__|^(participant|task|fragment)$")
        time = zscore(np.log(table[TIME].to_numpy()))
        for seed in range(given.seeds):
            for slope in (1, 2):
                labels = slope * (time - 1) > np.random.default_rng([seed, slope]).logistic(size=len(time))
                result = gazeload.tune(
                    table.copy().assign(slow=1 * labels), "slow", store=study.parent / "store"
                )
                shares = result.importance.set_index("group")["share"]
                answers = {name: answer["answer"] for name, answer in result.metrics["answers"].items()}
                rows.append(
                    {"log-odds": slope, "time": shares["time"], "next": shares.drop("time").max()} | answers
                )
                print(rows[-1], flush=True)
    print(f"\n{pd.DataFrame(rows).round(3).to_string()}")


if __name__ == "__main__":
    main()
