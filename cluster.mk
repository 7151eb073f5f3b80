# Spark, Ray and the practice cluster. docs/cluster.md describes these targets.
CLUSTER ?= .cluster
export CLUSTER DATA CONFIG MODEL

# Without a RAY_ADDRESS, a running practice cluster takes the job.
SUBMIT = if [ -z "$$RAY_ADDRESS" ] && [ -f "$$CLUSTER/env" ]; then . "$$CLUSTER/env"; fi; $(BIN)/python jobs/submit.py
SHARED_OPTIONS = --out "$$OUT" $${FORUM:+--forum "$$FORUM"} $${CONFIG:+--config "$$CONFIG"} $(ARGS)

.PHONY: submit-train submit-tag cluster-up cluster-down java

submit-train: .venv/cluster
	@$(SUBMIT) jobs/train.py --data "$${DATA:?give the labelled threads as DATA=s3://...}" $(SHARED_OPTIONS)

submit-tag: .venv/cluster
	@$(SUBMIT) jobs/tag.py "$$INPUT" $${MODEL:+--model "$$MODEL"} $(SHARED_OPTIONS)

cluster-up: .venv/cluster java
	@$(BIN)/python infra/practice.py up "$$CLUSTER"

cluster-down: .venv/cluster
	@$(BIN)/python infra/practice.py down "$$CLUSTER"

# Expanded for each recipe, so that a target which depends on `java` sees one that has just been fetched.
OWN_JAVA_HOME := $(JAVA_HOME)
export JAVA_HOME = $(or $(realpath .venv/java),$(OWN_JAVA_HOME))

java:
	@mkdir -p .venv && infra/java .venv/java
