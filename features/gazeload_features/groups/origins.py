"""Where the built-in measures come from."""

ICPC_2022 = "Abbad-Andaloussi et al. 2022"
BUSJAHN_2015 = "Busjahn et al. 2015"
PEITEK_2020 = "Peitek et al. 2020"
READING_RESEARCH = "reading research"
OWN = "gazeload"
