# make setup | demo [EXAMPLE=name] | lint | check | test | test-long | test-vm | test-alerts | reference | lock

PYTHON ?= python3
BIN := .venv/bin
INSTALL := scripts/install_packages.bash

# Debian packages. The heavy ones are installed only for the example or the tests that need them.
BASE := ethtool iproute2 openssh-client openssh-server procps python3 python3-venv tcpdump tcpreplay
GUEST := e2fsprogs mmdebstrap netcat-openbsd qemu-system-x86 qemu-utils
FOR_alerts := curl rsyslog rsyslog-elasticsearch suricata
FOR_dropper := iperf3 nftables
FOR_flow-memory := suricata
FOR_frame-sizes := wireshark-common
FOR_interface := $(GUEST)
FOR_nginx := nginx-light wrk
FOR_rule-costs := suricata
FOR_rules := suricata
FOR_sniffers := iperf3 python3-dpkt python3-scapy tshark
FOR_softflowd := softflowd
FOR_suricata := suricata
FOR_LINT := git shellcheck
FOR_TESTS := $(FOR_alerts) $(FOR_dropper) $(FOR_sniffers) $(FOR_suricata) chromium linux-perf netcat-openbsd nginx-light sudo suricata-update sysstat systemd

# The lab's search index, which Debian lacks. The folder is factorbench.lab.search_index.PREFIX.
OPENSEARCH := /var/cache/factorbench/opensearch/bin/opensearch

# These tests measure packet rates or CPU time, or count what the machine holds, so nothing runs beside them.
ALONE := tests/lab tests/run/test_lab_run.py tests/sampler tests/traffic tests/workloads

# Tracked or new, and still there.
FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(1)))

# ansible-lint and the tests look for ansible-playbook on the PATH.
IN_VENV := PATH="$(CURDIR)/$(BIN):$$PATH"

.PHONY: setup packages demo lint check test test-long test-vm test-alerts reference lock
.NOTPARALLEL:

# pip compiles what it installs, but not a checkout. Where Python may not cache that itself, each run would do it anew.
setup: packages .venv/factorbench.stamp
	@$(BIN)/python -m compileall -q factorbench

packages:
	@$(INSTALL) $(BASE)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/requirements.stamp: requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.txt
	@touch $@

.venv/factorbench.stamp: pyproject.toml .venv/requirements.stamp
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation --editable .
	@touch $@

$(OPENSEARCH):
	@command -v micromamba >/dev/null || { echo "OpenSearch comes from conda-forge. Install micromamba first." >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(@:/bin/opensearch=) --override-channels --channel conda-forge opensearch=3.5.0

demo: setup $(if $(filter alerts,$(EXAMPLE)),$(OPENSEARCH))
	@$(INSTALL) $(BASE) $(FOR_$(EXAMPLE))
	$(BIN)/factorbench demo $(if $(EXAMPLE),--example $(EXAMPLE))

lint: setup
	@$(INSTALL) $(FOR_LINT)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	MYPYPATH=playbooks/collections $(BIN)/mypy -p factorbench -p ansible_collections.factorbench.bench.plugins
	$(BIN)/mypy $(call FILES,'playbooks/callback_plugins/*.py' 'benchmarks/*.py')
	$(IN_VENV) ANSIBLE_COLLECTIONS_PATH=playbooks/collections ansible-lint --offline </dev/null
	shellcheck --external-sources --source-path=SCRIPTDIR .ci/run $(call FILES,'*.bash' '*.sh')

# The linters, and the tests that need no lab and start no playbook.
check: lint
	$(IN_VENV) pytest --numprocesses 2 -m 'not (lab or vm or slow)'

test: lint
	@$(INSTALL) $(FOR_TESTS)
	$(IN_VENV) pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ALONE:%=--ignore=%)
	$(IN_VENV) pytest $(ALONE)

test-long: setup
	@$(INSTALL) $(FOR_nginx) $(FOR_softflowd) $(FOR_suricata)
	$(IN_VENV) pytest -m long

test-vm: setup
	@$(INSTALL) $(GUEST) iperf3
	$(IN_VENV) pytest -m vm

test-alerts: setup $(OPENSEARCH)
	@$(INSTALL) $(FOR_alerts)
	$(IN_VENV) pytest -m opensearch

reference: setup
	$(BIN)/python -P -m factorbench.experiment.reference >docs/reference.md

# Resolves pyproject.toml afresh in a scratch environment. .venv follows at the next make setup.
# With Debian's own Python: a later patch release would admit versions that Debian 12's 3.11.2 cannot install.
lock:
	scratch=$$(mktemp -d) && trap 'rm -r "$$scratch"' EXIT && \
	/usr/bin/python3 -m venv "$$scratch" && \
	"$$scratch/bin/pip" install --quiet --upgrade setuptools wheel --editable '.[dev]' && \
	head -n 1 requirements.txt >"$$scratch/locked" && \
	"$$scratch/bin/pip" freeze --all --exclude-editable --exclude pip >>"$$scratch/locked" && \
	cp "$$scratch/locked" requirements.txt
