gpuwatt_library(gpuwatt_measure gpuwatt_client gpuwatt_loadgen ${PCRE2_LIBRARY})
gpuwatt_embed(gpuwatt_measure sitecustomize job/sitecustomize.py)
