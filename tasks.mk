# Commands that set themselves up and leave nothing behind; docs/development.md describes them.
# Their options (ONLY, DOCUMENT, PART, ...) reach the scripts through the environment.

# The Python that apt installs libraries for, which may not be the first on PATH.
SYSTEM_PYTHON ?= /usr/bin/python3
RUN = exec $(SYSTEM_PYTHON) -B
NEED = PG_CONFIG='$(PG_CONFIG)' scripts/install-packages.sh

export PG_CONFIG SYSTEM_PYTHON

.PHONY: psql test test-all warnings fuzz bench lint format

psql:
	@$(NEED) build server
	@$(RUN) scripts/prompt.py

test:
	@$(NEED) build server test
	@$(RUN) scripts/run_tests.py

test-all:
	@$(NEED) build server test test-all
	@$(RUN) scripts/run_all_tests.py

warnings:
	@$(NEED) build
	@$(RUN) scripts/check_warnings.py

fuzz:
	@$(NEED) build fuzz
	@scripts/fuzz.sh

bench:
	@$(NEED) build server test bench
	@$(RUN) scripts/run_bench.py

lint format:
	@$(NEED) build server test lint
	@$(RUN) scripts/lint.py $@
