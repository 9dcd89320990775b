# Commands that set themselves up and leave nothing behind; docs/development.md describes them.
# Their options (ONLY, DOCUMENT, PART, ...) reach the scripts through the environment.

# The Python that apt installs libraries for, which may not be the first on PATH.
SYSTEM_PYTHON ?= /usr/bin/python3
RUN = exec $(SYSTEM_PYTHON) -B
NEED = PG_CONFIG='$(PG_CONFIG)' scripts/install-packages.sh
DIST_DIR ?= dist

export PG_CONFIG SYSTEM_PYTHON

.PHONY: demo psql test test-all warnings fuzz bench lint format dist deb

demo psql:
	@$(NEED) build server
	@$(RUN) scripts/demo.py $@

test:
	@$(NEED) build server test
	@$(RUN) scripts/run_tests.py

test-all:
	@$(NEED) build server test test-all deb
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

dist:
	@mkdir -p '$(DIST_DIR)'
	git archive --prefix=idem-$(EXTVERSION)/ --output='$(DIST_DIR)/idem-$(EXTVERSION).zip' HEAD

deb:
	@$(NEED) build server deb
	@scripts/build-deb.sh '$(DIST_DIR)'
