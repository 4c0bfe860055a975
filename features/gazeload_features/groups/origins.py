"""Where the built-in measures come from."""

ICPC_2022 = "Abbad-Andaloussi et al. 2022"
READING_RESEARCH = "reading research"
OWN = "gazeload"
