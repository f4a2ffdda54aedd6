"""The daily job: make cases, fit a model, check it and publish it."""
