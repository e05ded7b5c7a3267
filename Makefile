PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
# Libraries are compiled when first imported. Unless that is kept, each process compiles them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint openapi

run: $(VENV)/.has-sample sample.dcm
	$(BIN)/cxr-screen serve $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# mypy reads training/ and benchmarks/ too, so it needs their libraries.
lint: $(VENV)/.has-lint $(VENV)/.has-test $(VENV)/.has-train $(VENV)/.has-ray
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: $(VENV)/.has-sample
	$(BIN)/python -c 'import json; from cxr_screen.main import Settings, create_app; \
		print(json.dumps(create_app(Settings()).openapi(), indent=2))' > openapi/openapi.json

sample.dcm: | $(VENV)/.has-sample
	$(BIN)/python -c 'import shutil; from pydicom.data import get_testdata_file as find; \
		shutil.copy(find("RG1_J2KR.dcm", download=False), "$@")'

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Installs the project with one of its extras.
$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[$*]'
	@touch $@
